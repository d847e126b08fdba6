"""The tables that commands print: seeds grouped into a mean and a spread."""

from collections.abc import Sequence
from statistics import fmean

from scen.datasets.benchmarks import recognise
from scen.datasets.dataset import Dataset, Version
from scen.results.comparison import Comparison, compare
from scen.results.figures import (
    FIGURES,
    Audience,
    Spread,
    as_numbers,
    filled,
    paper_columns,
    read_figures,
    spread,
    spreads,
    tabulate,
)
from scen.results.query import Table, TableRow, query
from scen.results.recipes import has_paper_features
from scen.results.variants import Variant, describe, grouped, read_members, read_runs, titles
from scen.results.verdicts import Verdict
from scen.store.store import Store

_LIKE = {True: "yes", False: "no", None: "unknown"}
FINAL_NOTE = "A final model trained on every labelled image, so its row's figures are those of held-out runs."


def summarise(store: Store, dataset: str | None = None, audience: Audience = "terminal") -> Table:
    """A row for each config. A dataset's newest version comes first, and within it the best on validation."""
    figures = {} if audience == "terminal" else read_figures(store)
    runs = [figures.get((run["run_id"], run["fingerprint"]), {}) | run for run in read_runs(store, dataset)]
    rows: list[TableRow] = []
    for name, own in grouped(runs, "dataset").items():
        versions = grouped(own, "fingerprint")
        for fingerprint, members in versions.items():
            shown = name if len(versions) == 1 else f"{name}@{fingerprint[:6]}"
            staged = store.read(Version(name=name, fingerprint=fingerprint).key, Dataset)
            rows += [{"dataset": shown, **row} for row in _configs(members, staged)]
    if audience == "paper":
        split = "test" if filled(rows, ["test_auc", "test_seen", "test_unseen"]) else "val"
        published = paper_columns(split)
        columns = ["dataset", "split", "title", "n", *published, *filled(rows, ["like_for_like"])]
        headings = {**published, "title": "config", "n": "seeds", "like_for_like": "like for like"}
        return tabulate([{**row, "split": split} for row in rows], columns, headings)
    columns = ["dataset", "config_id", "recipe", "n", "val_auc"]
    columns += filled(rows, ["test_auc", "test_hm", "like_for_like", "final_model"])
    return _plain(rows, columns, audience)


def _configs(runs: list[TableRow], dataset: Dataset | None) -> list[TableRow]:
    benchmark = recognise(dataset) if dataset else None
    configs = sorted(grouped(runs, "config_id").values(), key=_mean_val_auc, reverse=True)
    rows = [
        _row(seeds)
        | {"recipe": describe(seeds), "title": title}
        | {"like_for_like": benchmark and _LIKE[has_paper_features(seeds[0])]}
        | {"final_model": ", ".join(final for run in seeds for final in run["finals"]) or None}
        for seeds, title in zip(configs, titles(configs), strict=True)
    ]
    if benchmark:
        figures = {f"test_{key}": spread([x]) for key, x in benchmark.model_dump(exclude={"name"}).items()}
        title = f"published for {benchmark.name}"
        rows.append({"recipe": title, "title": title, **figures})
    return rows


def _mean_val_auc(seeds: list[TableRow]) -> float:
    return fmean([run["val_auc"] for run in seeds if run["val_auc"] is not None] or [-1])


def summarise_runs(store: Store, run_ids: Sequence[str], fingerprint: str | None = None) -> Table:
    """Top-1 figures of some runs by split and world, on their own dataset unless another is named.

    On its own dataset a final model has those of its held-out run, which a last column then names.
    """
    sql = (
        "SELECT run_id, held_out FROM runs WHERE held_out NOT NULL AND fingerprint = coalesce(?, fingerprint)"
    )
    finals = dict(query(store, sql, [fingerprint], runs=run_ids).rows)
    table = _run_figures(store, [finals.get(run_id, run_id) for run_id in run_ids], fingerprint)
    if held_out := ", ".join(finals[run_id] for run_id in run_ids if run_id in finals):
        return Table([*table.columns, "held_out_run"], [(*row, held_out) for row in table.rows])
    return table


def _run_figures(store: Store, run_ids: list[str], fingerprint: str | None) -> Table:
    figures = ["auc", "hm", "seen", "unseen", "auc_exact", "accuracy_deployed"]
    sql = f"""
        SELECT split, world, count(*), {", ".join(f"list({figure})" for figure in figures)}
        FROM metrics JOIN runs USING (run_id)
        WHERE run_id IN ? AND topk = 1 AND metrics.fingerprint = coalesce(?, runs.fingerprint)
        GROUP BY split, world ORDER BY split DESC, world
    """
    found = query(store, sql, [run_ids, fingerprint], runs=run_ids)
    rows = [(split, world, count, *map(spread, values)) for split, world, count, *values in found.rows]
    return Table(["split", "world", "seeds", *figures], rows)


def summarise_members(store: Store, name: str) -> Table:
    """The variants of a comparison, an ablation or a study against the first of them."""
    return summarise_comparison(compare(store, read_members(store, name)))


def summarise_comparison(comparison: Comparison, audience: Audience = "terminal") -> Table:
    rows, split = variant_rows(comparison), comparison.split
    if audience != "program":  # The baseline's figures again, and a gain of zero, would tell people nothing.
        named = ("variant", "title", "verdict")
        rows = [{key: row[key] for key in named} if row["verdict"] == Verdict.SAME else row for row in rows]
    if audience == "paper":
        published = paper_columns(split) | {f"{split}_auc_exact": "closed exact AUC"}
        columns = ["title", "split", "n", *filled(rows, list(published)), "gain", "interval", "verdict"]
        headings = {"title": "config", "n": "seeds", "gain": "AUC gain", "interval": "95% interval"}
        return tabulate(rows, columns, published | headings)
    columns = ["variant", "n"]
    for column in filled(rows, ["val_auc", "val_auc_exact", "test_auc", "test_auc_exact"]):
        columns += [column, f"{column.partition('_')[0]}_gain"]
    judged = ["split", "gain_low", "gain_high"] if audience == "program" else ["interval"]
    return _plain(rows, [*columns, *judged, "verdict"], audience)


def variant_rows(comparison: Comparison) -> list[TableRow]:
    """Everything that a table can say of each variant."""
    variants, column, split = comparison.variants, comparison.column, comparison.split
    rows = [
        {"variant": one.name, "title": one.title, "split": split, "verdict": "the baseline"}
        | _row(one.runs)
        | {column: spread([run.get(column) for run in one.runs])}
        for one in variants
    ]
    for row, variant, gain in zip(rows[1:], variants[1:], comparison.gains, strict=True):
        row.update(gain=gain.text, interval=gain.interval, verdict=str(gain.verdict))
        row.update(gain_low=gain.low, gain_high=gain.high)
        for name, figure in {"val": "val_auc", "test": "test_auc", split: column}.items():
            row[f"{name}_gain"] = _difference(variants[0], variant, figure)
    return rows


def _difference(baseline: Variant, variant: Variant, column: str) -> Spread | None:
    """Between the means. It has a spread where both have the same seeds."""
    first, second = (
        {run["seed"]: run[column] for run in one.runs if run.get(column) is not None}
        for one in (baseline, variant)
    )
    if first.keys() == second.keys():
        return spread([second[seed] - first[seed] for seed in first], signed=True)
    return spread([fmean(second.values()) - fmean(first.values())], signed=True) if first and second else None


def _row(seeds: list[TableRow]) -> TableRow:
    named = {key: seeds[0][key] for key in ("config_id", "method", "label")}
    return {**named, "n": len(seeds), **spreads(seeds)}


def _plain(rows: list[TableRow], columns: list[str], audience: Audience) -> Table:
    """A terminal gets the columns. A program gets numbers, and after the columns everything else."""
    if audience == "terminal":
        return tabulate(rows, columns, {})
    more = ["config_id", "method", "label", *filled(rows, FIGURES)]
    return as_numbers(tabulate(rows, list(dict.fromkeys([*columns, *more])), {}))
