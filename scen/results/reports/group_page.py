"""What the report of a comparison, an ablation or a study shows."""

from collections import Counter
from typing import Any

from scen.results.comparison import Comparison, compare
from scen.results.figures import figure_column, paper_columns
from scen.results.query import TableRow, query
from scen.results.recipes import settings
from scen.results.reports.charts import Chart, Series, chart, whiskers
from scen.results.summary import variant_rows
from scen.results.variants import Variant, read_members
from scen.results.verdicts import Verdict
from scen.store.store import Store


def group_page(store: Store, name: str) -> dict[str, Any]:
    comparison = compare(store, read_members(store, name))
    variants, split = comparison.variants, comparison.split
    gains = {one.name: gain for one, gain in zip(variants[1:], comparison.gains, strict=True)}
    if start_won := [gain.verdict for gain in gains.values()] == [Verdict.SAME]:
        variants = variants[:1]
    return {
        "name": name,
        "store": store.uri,
        "kind": variants[0].runs[0]["kind"] if variants else "study",
        "split": split,
        "variants": variants,
        "start_won": start_won,
        "headline": _headline(comparison),
        "comparison": comparison,
        "rows": variant_rows(comparison)[: len(variants)],
        "published": [*paper_columns(split), figure_column(split, "accuracy_deployed", "open")],
        "whiskers": whiskers({key: (gain.low, gain.value, gain.high) for key, gain in gains.items()}),
        "differences": _differences(variants),
        "curve": _curves(store, variants, split),
        "validation": _validation(store, variants),
        **_study(store, name),
    }


def _headline(comparison: Comparison) -> str:
    if not comparison.gains:
        return "There is nothing to compare yet"
    baseline, *others = (f"“{one.title}”" for one in comparison.variants)
    gains = dict(zip(others, comparison.gains, strict=True))
    verdicts = {gain.verdict for gain in comparison.gains}
    if better := [name for name, gain in gains.items() if gain.verdict == Verdict.BETTER]:
        winner = max(better, key=lambda name: gains[name].value or 0)
        return f"{winner} beats {baseline}" + (", and gains the most" if len(others) > 1 else "")
    if verdicts == {Verdict.SAME}:
        return "The starting config won: no trial beat it"
    if verdicts == {Verdict.WORSE}:
        return f"{baseline} wins"
    if verdicts <= {Verdict.WORSE, Verdict.UNCLEAR, Verdict.SAME}:
        return f"No clear winner: nothing beats {baseline} by more than noise"
    return "No winner can be named yet"


def _differences(variants: list[Variant]) -> dict[str, list[object]]:
    """Each config key that all the variants have and that they set differently, but for the method."""
    configs = [settings(one.runs[0]["config"]) for one in variants]
    shared = [key for first in configs[:1] for key in first if all(key in config for config in configs)]
    values = {key: [config[key] for config in configs] for key in shared if key != "method"}
    return {key: own for key, own in values.items() if own.count(own[0]) < len(own)}


def _curves(store: Store, variants: list[Variant], split: str) -> Chart | None:
    """Seeds have their points at different biases and cannot be averaged, so this shows the first."""
    sql = """
        SELECT run_id, unseen, seen FROM curves JOIN runs USING (run_id, fingerprint)
        WHERE split = ? AND world = 'closed' AND topk = 1 ORDER BY bias NULLS LAST
    """
    firsts = {one.title: one.runs[0]["run_id"] for one in variants}
    rows = query(store, sql, [split], runs=list(firsts.values())).rows if firsts else []
    series = (
        Series(title, [(x, y) for run_id, x, y in rows if run_id == first], colour=colour)
        for colour, (title, first) in enumerate(firsts.items())
    )
    return chart(series, from_zero=True, counts=False)


def _validation(store: Store, variants: list[Variant]) -> Chart | None:
    sql = "SELECT epoch, avg(val_auc) FROM history WHERE run_id IN ? GROUP BY epoch ORDER BY epoch"
    series = []
    for colour, variant in enumerate(variants):
        run_ids = [run["run_id"] for run in variant.runs]
        series.append(Series(variant.title, query(store, sql, [run_ids], runs=run_ids).rows, colour=colour))
    return chart(series)


def _study(store: Store, name: str) -> dict[str, Any]:
    trials = query(store, "FROM trials WHERE study = ? ORDER BY number", [name]).as_dicts()
    complete = [trial for trial in trials if trial["status"] == "complete" and trial["value"] is not None]
    best = sorted(complete, key=lambda trial: -trial["value"])[:10]
    importances = query(store, "FROM importances WHERE study = ? ORDER BY importance DESC", [name])
    return {
        "statuses": Counter(trial["status"] for trial in trials),
        "search": _search(trials, complete),
        "importances": importances.as_dicts(),
        "best": [{**trial, "params": settings(trial["params"])} for trial in best],
        "failures": Counter(trial["error"] for trial in trials if trial["status"] == "failed"),
    }


def _search(trials: list[TableRow], complete: list[TableRow]) -> Chart | None:
    points = [(trial["number"], trial["value"]) for trial in complete]
    record = points[:1]
    for number, value in points[1:]:
        record += [(number, record[-1][1]), (number, max(value, record[-1][1]))]
    pruned = [(trial["number"], trial["value"]) for trial in trials if trial["status"] == "pruned"]
    return chart(
        [
            Series("best so far", record, colour=1),
            Series("complete", points, "dots"),
            Series("pruned", pruned, "dots", 6),
        ]
    )
