"""What the report of an ablation or a study shows."""

from collections import Counter
from typing import Any

from scen.results.members import compare, read_members
from scen.results.query import TableRow, query
from scen.results.recipes import settings
from scen.results.reports.charts import Chart, Series, chart
from scen.store.store import Store


def group_page(store: Store, name: str) -> dict[str, Any]:
    variants = read_members(store, name)
    runs = [run for members in variants.values() for run in members]
    split = "test" if runs and all(run["test_auc"] is not None for run in runs) else "val"
    trials = query(store, "FROM trials WHERE study = ? ORDER BY number", [name]).as_dicts()
    complete = [trial for trial in trials if trial["status"] == "complete" and trial["value"] is not None]
    best = sorted(complete, key=lambda trial: -trial["value"])[:10]
    importances = query(store, "FROM importances WHERE study = ? ORDER BY importance DESC", [name])
    return {
        "name": name,
        "kind": "Study" if trials or "best" in variants else "Ablation",
        "split": split,
        "runs": runs,
        "variants": variants,
        "comparison": compare(variants),
        "curve": _curves(store, variants, split),
        "validation": _validation(store, variants),
        "statuses": Counter(trial["status"] for trial in trials),
        "search": _search(trials, complete),
        "importances": importances.as_dicts(),
        "best": [{**trial, "params": settings(trial["params"])} for trial in best],
        "failures": Counter(trial["error"] for trial in trials if trial["status"] == "failed"),
    }


def _curves(store: Store, variants: dict[str, list[TableRow]], split: str) -> Chart | None:
    """Seeds have their points at different biases and cannot be averaged, so this shows the first."""
    sql = """
        SELECT unseen, seen FROM curves
        WHERE run_id = ? AND fingerprint = ? AND split = ? AND world = 'closed' AND topk = 1
        ORDER BY bias NULLS LAST
    """
    series = []
    for colour, (variant, (run, *_)) in enumerate(variants.items()):
        points = query(store, sql, [run["run_id"], run["fingerprint"], split], runs=[run["run_id"]])
        series.append(Series(variant, points.rows, colour=colour))
    return chart(series, from_zero=True, counts=False)


def _validation(store: Store, variants: dict[str, list[TableRow]]) -> Chart | None:
    sql = "SELECT epoch, avg(val_auc) FROM history WHERE run_id IN ? GROUP BY epoch ORDER BY epoch"
    series = []
    for colour, (variant, runs) in enumerate(variants.items()):
        run_ids = [run["run_id"] for run in runs]
        series.append(Series(variant, query(store, sql, [run_ids], runs=run_ids).rows, colour=colour))
    return chart(series)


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
