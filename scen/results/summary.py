"""The tables that commands print: seeds grouped into a mean and a spread."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from scen.datasets.benchmarks import Benchmark, recognise
from scen.datasets.dataset import Dataset, Version
from scen.errors import ScenError
from scen.results.members import compare, read_members
from scen.results.query import Table, TableRow, query
from scen.results.recipes import has_paper_features, recipe
from scen.results.spread import spread
from scen.store.store import Store

_FIGURES = ["val_auc", "test_auc", "test_hm"]
_LIKE = {True: "yes", False: "no", None: "unknown"}


def summarise(store: Store, dataset: str | None = None) -> Table:
    """A row for each config. A dataset's newest version comes first, and within it the best on validation."""
    sql = """
        SELECT *,
            (SELECT min(variant) FROM members WHERE run_id = runs.run_id AND kind = 'ablation') AS ablation
        FROM runs ORDER BY dataset, finished_at DESC, run_id
    """
    datasets = _grouped(query(store, sql).as_dicts(), "dataset")
    if dataset is not None and dataset not in datasets:
        # The same data under a second name reuses the runs of the first.
        keys = {entry.key for entry in store.location.list(f"datasets/{dataset}/versions")}
        every = [run for runs in datasets.values() for run in runs]
        if not (
            same := [
                run for run in every if Version(name=dataset, fingerprint=run["fingerprint"]).key in keys
            ]
        ):
            known = ", ".join(datasets) or "none"
            raise ScenError(f"{store.uri} has no run on '{dataset}'. The datasets with runs are: {known}.")
        datasets[dataset] = same
    rows: list[TableRow] = []
    for name in datasets if dataset is None else [dataset]:
        versions = _grouped(datasets[name], "fingerprint")
        for fingerprint, runs in versions.items():
            staged = store.read(Version(name=name, fingerprint=fingerprint).key, Dataset)
            benchmark = recognise(staged) if staged else None
            label = name if len(versions) == 1 else f"{name}@{fingerprint[:6]}"
            rows += [{"dataset": label, **row} for row in _configs(runs, benchmark)]
    optional = [column for column in [*_FIGURES[1:], "like_for_like"] if any(row.get(column) for row in rows)]
    columns = ["dataset", "config_id", "recipe", "n", "val_auc", *optional]
    return Table(columns, [tuple(row.get(column) for column in columns) for row in rows])


def summarise_runs(store: Store, run_ids: Sequence[str], fingerprint: str | None = None) -> Table:
    """Top-1 figures of some runs by split and world, on their own dataset unless another is named."""
    figures = ["auc", "hm", "seen", "unseen", "auc_exact", "accuracy_deployed"]
    sql = f"""
        SELECT split, world, count(*), {", ".join(f"list({figure})" for figure in figures)}
        FROM metrics JOIN runs USING (run_id)
        WHERE run_id IN ? AND topk = 1 AND metrics.fingerprint = coalesce(?, runs.fingerprint)
        GROUP BY split, world ORDER BY split DESC, world
    """
    found = query(store, sql, [list(run_ids), fingerprint], runs=run_ids)
    rows = [(split, world, count, *map(spread, values)) for split, world, count, *values in found.rows]
    return Table(["split", "world", "seeds", *figures], rows)


def summarise_members(store: Store, name: str) -> Table:
    """An ablation's rows against its classifiers alone, or a study's best config against its start."""
    return compare(read_members(store, name))


def _configs(runs: list[TableRow], benchmark: Benchmark | None) -> list[TableRow]:
    rows: list[TableRow] = []
    for seeds in sorted(_grouped(runs, "config_id").values(), key=_merit, reverse=True):
        ablation_row = next((run["ablation"] for run in seeds if run["ablation"]), None)
        rows.append(
            {
                "config_id": seeds[0]["config_id"],
                "recipe": recipe(seeds[0], ablation_row),
                "n": len(seeds),
                **{figure: spread([run[figure] for run in seeds]) for figure in _FIGURES},
                "like_for_like": benchmark and _LIKE[has_paper_features(seeds[0])],
            }
        )
    if benchmark:
        figures = {"test_auc": spread([benchmark.auc]), "test_hm": spread([benchmark.hm])}
        rows.append({"recipe": f"published for {benchmark.name}", **figures})
    return rows


def _merit(seeds: list[TableRow]) -> float:
    return fmean([run["val_auc"] for run in seeds if run["val_auc"] is not None] or [-1])


def _grouped(runs: Iterable[TableRow], column: str) -> dict[str, list[TableRow]]:
    groups: dict[str, list[TableRow]] = {}
    for run in runs:
        groups.setdefault(run[column], []).append(run)
    return groups
