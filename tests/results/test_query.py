import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scen.errors import ScenError
from scen.results.mirror import mirror
from scen.results.query import query
from scen.results.schemas import SCHEMAS, table_key
from scen.store.store import cache_folder, open_store
from tests.results.published import LABELS, publish, publish_history, publish_run

AUCS = "SELECT run_id, val_auc FROM runs ORDER BY run_id"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCEN_CACHE", str(tmp_path / "it's a=cache"))


@pytest.fixture
def filled(store):
    publish_history(store, publish_run(store, "a", val_auc=1.5), [1.0, 1.5])
    publish_run(store, "b", val_auc=2.5)
    return store


def record_reads(store, monkeypatch):
    keys, read = [], store.location.read
    monkeypatch.setattr(store.location, "read", lambda key: keys.append(key) or read(key))
    return keys


def test_every_table_has_its_schema_whether_it_is_empty_or_not(filled):
    for table, schema in SCHEMAS.items():
        found = query(filled, f"SELECT * FROM {table}")
        assert found.columns == schema.names
        assert len(found.rows) == {"runs": 2, "history": 2}.get(table, 0)


def test_joins_pivots_and_listings_work(filled):
    sql = "SELECT r.val_auc, h.val_auc FROM Runs r JOIN history h USING (run_id) WHERE epoch = ?"
    assert query(filled, sql, [1]).as_dicts() == [{"val_auc": 1.5, "val_auc_1": 1.0}]
    pivoted = query(filled, "PIVOT runs ON config_id USING max(val_auc) GROUP BY dataset; -- Wide.")
    assert pivoted.as_dicts() == [{"dataset": "shoes", "a": 1.5, "b": 2.5}]
    assert query(filled, "WITH p AS (PIVOT runs ON seed) SELECT ';(copy' FROM p").rows[0] == (";(copy",)
    assert query(filled, "SHOW TABLES").rows == [(table,) for table in sorted(SCHEMAS)]
    assert query(filled, "SELECT max(finished_at)::TEXT FROM runs").rows == [("2026-01-01 00:00:00+00",)]


def test_a_mirror_that_is_deleted_just_before_it_is_read_is_made_again(filled, monkeypatch):
    made = []

    def deleted_once(*arguments):
        made.append(mirror(*arguments))
        if len(made) == 1:
            made[0].unlink()
        return made[-1]

    monkeypatch.setattr("scen.results.query.mirror", deleted_once)
    assert query(filled, AUCS).rows == [("a-0", 1.5), ("b-0", 2.5)]


def test_parameters_stay_text(store):
    names = [*LABELS, "'; DROP TABLE members; --"]
    publish(store, "members", "all", [{"name": name} for name in names])
    assert query(store, "SELECT name FROM members WHERE name IN ?", [names]).rows == [(n,) for n in names]


@pytest.mark.parametrize("remote", [False, True], ids=["folder", "s3"])
def test_only_new_and_changed_files_of_the_named_tables_are_read(remote, store, request, monkeypatch):
    store = open_store(f"{request.getfixturevalue('bucket')}/store") if remote else store
    for config_id in "abc":
        publish_history(store, publish_run(store, config_id, val_auc=1.0), [1.0])
    reads = record_reads(store, monkeypatch)
    assert query(store, AUCS).rows == query(store, AUCS).rows == [("a-0", 1), ("b-0", 1), ("c-0", 1)]
    assert sorted(reads) == [table_key("runs", f"{config_id}-0") for config_id in "abc"]

    reads.clear()
    publish_run(store, "b", val_auc=2.0)
    publish_run(store, "d", val_auc=4.0)
    assert query(store, AUCS).rows == [("a-0", 1), ("b-0", 2), ("c-0", 1), ("d-0", 4)]
    store.location.delete(table_key("runs", "c-0"))
    assert query(store, AUCS).rows == [("a-0", 1), ("b-0", 2), ("d-0", 4)]
    assert sorted(reads) == [table_key("runs", "b-0"), table_key("runs", "d-0")]


def test_a_query_about_one_run_reads_no_other(filled, monkeypatch):
    reads = record_reads(filled, monkeypatch)
    assert query(filled, AUCS, runs=["b-0"]).rows == [("b-0", 2.5)]
    assert reads == [table_key("runs", "b-0")]


def test_a_file_from_an_older_version_lacks_columns_and_loses_no_digit(filled):
    older = pa.table({"run_id": ["0-0"], "val_auc": [7]})
    pq.write_table(older, f"{filled.uri}/{table_key('runs', '0-0')}")
    assert query(filled, "SELECT val_auc, seed FROM runs ORDER BY 1").rows == [(1.5, 0), (2.5, 0), (7, None)]


def test_a_column_that_no_file_has_yet_can_be_named(store):
    store.location.write(table_key("runs", "0-0"), b"")
    pq.write_table(pa.table({"run_id": ["0-0"]}), f"{store.uri}/{table_key('runs', '0-0')}")
    assert query(store, "SELECT run_id, method, label FROM runs").rows == [("0-0", "scen", None)]
    publish_run(store, "a", method="probe", label="mine")
    assert query(store, "SELECT method, label FROM runs ORDER BY 1").rows == [
        ("probe", "mine"),
        ("scen", None),
    ]


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data.replace(b"a-0", b"x-0")])
def test_a_damaged_cache_is_rebuilt(filled, damage):
    expected = query(filled, AUCS)
    (mirror,) = cache_folder().rglob("*.parquet")
    mirror.write_bytes(damage(mirror.read_bytes()))
    assert query(filled, AUCS) == expected


def test_a_superseded_mirror_is_removed_only_once_nobody_can_be_reading_it(filled):
    query(filled, AUCS)
    (first,) = cache_folder().rglob("*.parquet")
    publish_run(filled, "c")
    query(filled, AUCS)
    assert first.exists()
    os.utime(first, (0, 0))
    publish_run(filled, "d")
    query(filled, AUCS)
    assert not first.exists()


def test_processes_share_a_cache_while_a_run_is_republished(filled):
    script = f"""
import sys
from scen.results.query import query
from scen.store.store import open_store
for _ in range(5):
    rows = query(open_store(sys.argv[1]), {AUCS!r}).rows
    assert [run_id for run_id, _ in rows] == ["a-0", "b-0"] and rows[0][1] == 1.5, rows
assert not {{"pyarrow", "pandas", "torch", "prefect"}} & set(sys.modules)
"""
    readers = [subprocess.Popen([sys.executable, "-c", script, filled.uri]) for _ in range(3)]
    version = 0
    while any(reader.poll() is None for reader in readers):
        publish_run(filled, "b", val_auc=(version := version + 1), device="x" * (version % 50))
    assert [reader.returncode for reader in readers] == [0, 0, 0]
    assert query(filled, AUCS).rows == [("a-0", 1.5), ("b-0", version)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT * FROM run", "(?s)run does not exist.*The tables are runs, metrics"),
        ("SELECT auc FROM runs", "(?s)auc.*DESCRIBE runs"),
        ("", "Give one SELECT"),
        ("DELETE FROM runs", "read-only"),
        ("SELECT 1; DROP VIEW runs", "read-only"),
        ("COPY runs TO 'out.csv'", "read-only"),
        ("COPY (PIVOT runs ON seed) TO 'out.csv'", "read-only"),
        ("CREATE TABLE t AS PIVOT runs ON seed", "read-only"),
        ("/* select */ CREATE TEMP TABLE v AS FROM (PIVOT runs ON seed);", "read-only"),
        ("WITH p AS (PIVOT runs ON seed) INSERT INTO runs FROM p", "read-only"),
        ("EXPLAIN ANALYZE CREATE TABLE t AS PIVOT runs ON seed", "read-only"),
        ("SET VARIABLE v = (SELECT 1 FROM (PIVOT runs ON seed))", "read-only"),
        ("PIVOT runs ON seed; CREATE TABLE t (a INT)", "read-only"),
        ("ALTER TABLE runs ADD COLUMN noise DOUBLE DEFAULT random()", "read-only"),
        ("WITH \"新しい\" AS (/* ( */ COPY (PIVOT runs ON seed) TO 'out.csv') SELECT 1", "read-only"),
        ("WITH d AS (DELETE FROM runs RETURNING *) FROM d", "read-only"),
        ("SELECT * FROM 'own.csv'", "disabled"),
    ],
)
def test_bad_sql_gets_a_remedy_and_writes_nothing(filled, sql, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.csv").write_text("a\n1\n")
    with pytest.raises(ScenError, match=message):
        query(filled, sql)
    assert not (tmp_path / "out.csv").exists()


def test_extensions_are_never_installed(filled):
    assert query(filled, "SELECT current_setting('autoinstall_known_extensions')").rows == [(False,)]


def test_an_empty_store_says_how_to_fill_it(store):
    with pytest.raises(ScenError, match=r"holds no results\. Run `scen demo`"):
        query(store, AUCS)


def test_a_damaged_published_file_is_named_and_a_stray_one_ignored(filled):
    filled.location.write("results/runs/.DS_Store", b"stray")
    assert len(query(filled, AUCS).rows) == 2
    filled.location.write(table_key("runs", "b-0"), b"not a Parquet file")
    with pytest.raises(ScenError, match=r"results/runs/b-0\.parquet as Parquet"):
        query(filled, AUCS)
