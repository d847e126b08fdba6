import json
import os
import re
import shutil
import threading
from collections import Counter

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import scen
from scen.errors import ScenError, StorageUnavailableError
from scen.features.network import Network
from scen.inference import tag_ledger, tagging
from scen.pipeline import commands
from scen.pipeline.parameters import Tagging
from scen.pipeline.runner import Runner
from scen.pipeline.tagging import tag
from scen.results.query import query
from scen.store.opening import open_location
from scen.store.store import open_store, sha256
from tests import tiny
from tests.datasets.builders import picture, write
from tests.support import ROOT


@pytest.fixture(scope="module")
def trained(tmp_path_factory, photos, quick):
    store = open_store(str(tmp_path_factory.mktemp("trained")))
    tiny.pipeline(store, photos, quick)
    return store.uri


@pytest.fixture
def store(trained, tmp_path):
    return open_store(str(shutil.copytree(trained, tmp_path / "store")))


@pytest.fixture
def inbox(tmp_path):
    for number in range(10):
        write(tmp_path / f"inbox/{number}.png", picture(str(number)))
    return tmp_path / "inbox"


@pytest.fixture(autouse=True)
def reads(monkeypatch):
    """The names of the files that jobs have read, in shards of two."""
    monkeypatch.setattr(tag_ledger, "SHARD_IMAGES", 2)
    names, read = [], tagging.read_key
    monkeypatch.setattr(tagging, "read_key", lambda location, key: names.append(key) or read(location, key))
    return names


def counts(runner, *images, **options):
    runner = runner if isinstance(runner, Runner) else Runner(runner)
    tagged = tag(runner, "latest", list(map(str, images)), Tagging(**options)).tagged
    return tagged.new, tagged.unchanged, tagged.unreadable


def table(store, name="tags"):
    """As pandas and Athena read it: every file of the folder."""
    return pd.read_parquet(f"{store.uri}/results/{name}")


def assert_each_once(store, *folders, topk=3):
    expected = {
        (str(path), sha256(path.read_bytes()), rank): 1
        for folder in folders
        for path in folder.glob("*.png")
        for rank in range(1, topk + 1)
    }
    assert Counter(table(store)[["image", "content", "rank"]].itertuples(index=False, name=None)) == expected


class Interrupted(Runner):
    """Something else happens before its jobs."""

    def __init__(self, store, event):
        super().__init__(store)
        self.event = event

    def width(self):
        return 8

    def run_jobs(self, jobs, **options):
        self.event(jobs)
        super().run_jobs(jobs, **options)


def test_tags_are_predicts_answers_and_no_photo_is_kept(store, inbox):
    options = {"topk": 2, "precision": 0.5, "unseen_share": 0.2}
    before = {entry.key for entry in store.location.list()}
    assert counts(store, inbox, inbox / "3.png", **options) == (10, 0, 0)
    predicted = scen.load("latest", store=store.uri).predict(inbox, **options)
    rows = query(store, f"SELECT {', '.join(scen.Prediction._fields)} FROM tags ORDER BY image, rank").rows
    assert rows == [pytest.approx(tuple(row), abs=1e-4) for row in predicted]
    assert json.loads(table(store).options[0]) == {**options, "pairs": "feasible"}
    added = {entry.key for entry in store.location.list()} - before
    assert {key.split("/")[0] for key in added} == {"tags", "results"}
    assert not any(b"PNG" in store.location.read(key) for key in added)


def test_only_new_and_replaced_photos_are_read_again(store, inbox, reads):
    counts(store, inbox)
    files = set(store.location.list("results/tags"))
    reads.clear()
    assert counts(Interrupted(store, pytest.fail), inbox) == (0, 10, 0)
    assert set(store.location.list("results/tags")) == files
    write(inbox / "new.png", picture("new"))
    write(inbox / "4.png", picture("other"))
    assert counts(store, inbox) == (2, 9, 0)
    assert sorted(reads) == ["4.png", "new.png"]
    assert_each_once(store, inbox)
    assert table(store, "taggings").sort_values("started_at").new.tolist() == [10, 0, 2]


def test_other_options_replace_the_rows_and_so_does_an_edited_file_of_pairs(store, inbox, tmp_path):
    for topk in (3, 1, 3):
        assert counts(store, inbox / "0.png", topk=topk) == (1, 0, 0)
        assert len(table(store)) == topk
    for state in ("red", "blue"):
        pairs = write(tmp_path / "pairs.txt", f"{state} dot".encode())
        assert counts(store, inbox / "0.png", pairs=str(pairs)) == (1, 0, 0)
        assert table(store).state.tolist() == [state]


def test_a_model_trained_again_under_the_same_id_is_told_from_the_earlier_one(store, inbox, photos, quick):
    (first,) = table(store, "runs").finished_at
    counts(Interrupted(store, lambda _: tiny.pipeline(store, photos, quick, force_id="meanwhile")), inbox)
    (second,) = table(store, "runs").finished_at
    assert counts(store, inbox / "0.png") == (1, 0, 0)
    assert Counter(table(store).trained_at) == {first: 27, second: 3}
    assert counts(store, inbox) == (9, 1, 0)
    assert Counter(table(store).trained_at) == {second: 30}


def test_a_name_that_moves_during_a_tagging_is_resolved_once(store, inbox, photos, quick):
    (first,) = table(store, "runs").run_id
    counts(Interrupted(store, lambda _: tiny.pipeline(store, photos, quick, seed=1)), inbox)
    assert set(table(store).run_id) == {first}


def test_production_tags_as_it_was_promoted(store, inbox, photos, quick):
    commands.promote(Runner(store), "latest")
    (promoted,) = table(store, "runs").finished_at
    tiny.pipeline(store, photos, quick, force_id="again")
    tag(Runner(store), "production:tiny", [str(inbox)], Tagging())
    assert set(table(store).trained_at) == {promoted}
    current = re.search(r"```sql\n(.*?)```", (ROOT / "docs/tagging.md").read_text(), re.DOTALL)[1]
    assert len(query(store, current.replace(":shop", ":tiny")).rows) == 10


def test_unreadable_files_are_listed_and_left_alone_until_they_change(store, inbox, reads, caplog):
    write(inbox / "bad.png", b"no image")
    write(inbox / "README", b"no image, and no fault")
    write(inbox / "plain", picture("plain"))
    (inbox / "link.jpg").symlink_to("nothing")
    assert counts(store, inbox) == (11, 0, 2)
    reads.clear()
    assert (counts(store, inbox), reads) == ((0, 11, 2), [])
    assert caplog.text.count("bad.png: is not a JPEG") == 2
    write(inbox / "bad.png", picture("repaired"))
    write(inbox / "0.png", b"")
    assert counts(store, inbox) == (1, 10, 2)
    assert table(store, "unreadable").image.tolist() == [str(inbox / "0.png"), str(inbox / "link.jpg")]
    assert str(inbox / "0.png") not in set(table(store).image)


def failing_on(monkeypatch, name, error):
    read, errors = tagging.read_key, [error]

    def failing(location, key):
        if key == name and errors:
            raise errors.pop()
        return read(location, key)

    monkeypatch.setattr(tagging, "read_key", failing)


def test_a_photo_that_storage_refused_is_tried_again(store, inbox, monkeypatch):
    failing_on(monkeypatch, "5.png", ScenError("S3 refused it."))
    assert counts(store, inbox) == (9, 0, 1)
    assert counts(store, inbox) == (1, 9, 0)
    assert table(store, "unreadable").empty


@pytest.mark.parametrize("error", [StorageUnavailableError("away"), KeyboardInterrupt()])
def test_a_tagging_that_is_cut_short_goes_on_from_its_last_shard(store, inbox, reads, monkeypatch, error):
    monkeypatch.setattr("scen.features.network.MANY", 8)  # It looks so far ahead before it starts.
    monkeypatch.setattr(Network, "_compiled", None)
    for number in range(40):
        write(inbox / f"0-{number:02}.png", picture(f"early {number}"))
    failing_on(monkeypatch, "5.png", error)
    with pytest.raises(type(error)):
        counts(store, inbox)
    reads.clear()
    new, unchanged, _ = counts(store, inbox)
    assert 24 <= unchanged <= 44  # Of the 45 before the fault, those that were in the network are lost too.
    assert sorted(reads) == sorted(path.name for path in inbox.iterdir())[-new:]
    assert_each_once(store, inbox)


def test_a_job_feeds_one_network_without_a_pause_between_shards(store, inbox, monkeypatch):
    embed, write_answers, streams, second = Network.embed, tagging.write_answers, [], threading.Event()
    rank, ranked = scen.Predictor.rank, []

    def noting(predictor, names, *rest, **options):
        ranked.append(names)
        if len(ranked) == 2:
            second.set()
        return rank(predictor, names, *rest, **options)

    def slow(*arguments):
        assert second.wait(10), "the job waits for the store"
        write_answers(*arguments)

    monkeypatch.setattr(Network, "embed", lambda *given, **more: streams.append(1) or embed(*given, **more))
    monkeypatch.setattr(scen.Predictor, "rank", noting)
    monkeypatch.setattr(tagging, "write_answers", slow)
    assert counts(store, inbox) == (10, 0, 0)
    assert (len(streams), len(ranked)) == (1, 5)


def test_the_last_shards_failed_write_fails_the_tagging(store, inbox, monkeypatch):
    def full(*_):
        raise ScenError("The disk is full.")

    monkeypatch.setattr(tagging, "write_answers", full)
    with pytest.raises(ScenError, match="disk is full"):
        counts(store, inbox / "0.png")


def test_a_repeated_tagging_counts_the_accepted_and_says_again_why_none_is(store, photos, caplog):
    def accepted(precision):
        caplog.clear()
        tagged = tag(
            Runner(store), "latest", list(map(str, photos.glob("*-0.png"))), Tagging(precision=precision)
        )
        return tagged.tagged.accepted, caplog.text.count("cannot be met")

    assert [accepted(1), accepted(1)] == [(0, 1), (0, 1)]
    assert [accepted(0.1), accepted(0.1)] == 2 * [(count := table(store).accepted.sum(), 0)]
    assert count and table(store, "taggings").sort_values("started_at").accepted.tolist()[1:3] == [0, count]


def test_overlapping_taggings_share_the_same_work_and_double_no_row(store, inbox, reads):
    counts(Interrupted(store, lambda _: counts(store, inbox)), inbox)
    assert len(reads) == 10
    assert_each_once(store, inbox)


def test_a_slow_publisher_does_not_take_away_anothers_rows(store, inbox, tmp_path, monkeypatch):
    other = write(tmp_path / "other/a.png", picture("a")).parent
    publish, events = tag_ledger.publish_rows, [lambda: counts(store, other)]

    def late(*arguments):
        if events:
            events.pop()()
        publish(*arguments)

    monkeypatch.setattr(tag_ledger, "publish_rows", late)
    counts(store, inbox)
    assert_each_once(store, inbox, other)


edits = st.dictionaries(st.integers(0, 3), st.integers(0, 2), min_size=1)


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(before=edits, meanwhile=edits)
def test_whatever_changes_meanwhile_the_next_tagging_leaves_each_photo_once(
    store, tmp_path, before, meanwhile
):
    def apply(changes):
        for name, content in changes.items():
            write(tmp_path / f"changing/{name}.png", picture(str(content)))

    apply(before)
    counts(
        Interrupted(store, lambda _: (apply(meanwhile), counts(store, tmp_path / "changing"))),
        tmp_path / "changing",
    )
    assert not table(store).duplicated(["image", "rank"]).any()
    counts(store, tmp_path / "changing")
    assert_each_once(store, tmp_path / "changing")


def test_damaged_answers_and_tables_are_made_again(store, inbox):
    counts(store, inbox)
    answers = next(entry.key for entry in store.location.list("tags") if "/answers/" in entry.key)
    for key in (answers, next(store.location.list("results/tags")).key):
        store.location.write(key, b"damaged")
    assert counts(store, inbox) == (2, 8, 0)
    assert_each_once(store, inbox)


def test_names_stay_text_in_a_folder_and_in_s3(store, tmp_path, bucket):
    names = ["=1+1.png", "it's'); DROP TABLE tags; --.png", "新しい [*]?.png", "a\tb%20.png"]
    for name in names:
        write(tmp_path / "odd" / name, picture(name))
        open_location(bucket).write(f"x//{name}", picture(name))
    write(tmp_path / "odd" / os.fsdecode(b"caf\xe9.png"), picture("latin"))
    assert counts(store, tmp_path / "odd", bucket) == (9, 0, 0)
    assert {image for (image,) in query(store, "SELECT image FROM tags").rows} == {
        *(f"{tmp_path}/odd/{name}" for name in [*names, r"caf\udce9.png"]),
        *(f"{bucket}/x//{name}" for name in names),
    }


def test_a_list_and_its_folder_name_the_same_photos(store, inbox):
    listed = write(inbox.parent / "list.csv", b"image\ninbox/1.png\n./inbox/2.png\ninbox/late.png\n")
    assert counts(store, listed) == (2, 0, 1)
    write(inbox / "late.png", picture("late"))
    assert counts(store, listed, inbox) == (9, 2, 0)


def test_jobs_are_small_however_many_photos_there_are(store, tmp_path):
    for number in range(600):
        write(tmp_path / f"many/{number}.png", b"")

    def look(jobs):
        assert [job.share for job in jobs] == list(range(8))
        assert max(len(job.model_dump_json()) for job in jobs) < 400
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        counts(Interrupted(store, look), tmp_path / "many")
