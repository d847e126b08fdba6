"""What a run's report shows."""

from functools import partial
from typing import Any

from scen.errors import ScenError
from scen.pairs import WORLDS
from scen.results.query import TableRow, query
from scen.results.recipes import recipe, settings
from scen.results.reports.charts import Chart, Series, chart
from scen.results.reports.gallery import gallery
from scen.results.variants import final_note
from scen.store.store import Store

_SCORED = "run_id = ? AND fingerprint = ? AND split = ?"
# The open world at the deployed bias is what `scen predict` answers.
_ANSWERS = f"predictions WHERE {_SCORED} AND world = 'open' AND rank = 1"
_WORDS = f"""
    SELECT true_{{part}} AS name, count(*) AS images, 100 * avg(hit) AS accuracy,
        100 * avg(hit) FILTER (true_is_seen) AS seen, 100 * avg(hit) FILTER (NOT true_is_seen) AS unseen
    FROM (SELECT *, ({{part}} = true_{{part}})::INT AS hit FROM {_ANSWERS})
    GROUP BY ROLLUP (true_{{part}}) ORDER BY name IS NOT NULL, accuracy, images DESC, name
"""  # The first row is of all words together.
_HELD_OUT = f"""
    SELECT true_state, true_object, sum(images) AS images,
        100 * sum(images * hit::INT) / sum(images) AS accuracy,
        first(state ORDER BY images DESC, state, object) FILTER (NOT hit) AS state,
        first(object ORDER BY images DESC, state, object) FILTER (NOT hit) AS object
    FROM (
        SELECT true_state, true_object, state, object, count(*) AS images,
            state = true_state AND object = true_object AS hit
        FROM {_ANSWERS} AND NOT true_is_seen GROUP BY true_state, true_object, state, object
    )
    GROUP BY true_state, true_object ORDER BY accuracy, images DESC, true_state, true_object
"""
_CONFUSIONS = f"""
    SELECT true_state, true_object, true_is_seen, state, object, is_seen, count(*) AS images,
        100 * count(*) / sum(count(*)) OVER (PARTITION BY true_state, true_object) AS share
    FROM {_ANSWERS} GROUP BY true_state, true_object, true_is_seen, state, object, is_seen
    QUALIFY state != true_state OR object != true_object
    ORDER BY images DESC, true_state, true_object, state, object LIMIT 10
"""


_PRECISIONS = (95, 90, 80, 70, 50)


def run_page(store: Store, run_id: str) -> dict[str, Any]:
    """A final model has no figures, so its page shows those of its held-out run, but for coverage."""
    named = _read_run(store, run_id)
    run = _read_run(store, named["held_out"]) if named["held_out"] else named
    rows = partial(_rows, store, run["run_id"])
    own = rows("FROM metrics WHERE run_id = ? AND fingerprint = ? ORDER BY world, topk", run["fingerprint"])
    split = "test" if any(row["split"] == "test" for row in own) else "val"
    scored = run["fingerprint"], split
    metrics = [row for row in own if row["split"] == split]
    top1 = {row["world"]: row for row in metrics if row["topk"] == 1}
    curves = rows(f"FROM curves WHERE {_SCORED} AND topk = 1 ORDER BY bias NULLS LAST", *scored)
    history = rows("FROM history WHERE run_id = ? ORDER BY epoch")
    coverage = _rows(store, run_id, "FROM coverage WHERE run_id = ? ORDER BY coverage")
    return {
        "run_id": run_id,
        "final_note": named["held_out"] and final_note(run_id, named["held_out"]),
        "run": run,
        "recipe": recipe(run, None),
        "settings": settings(run["config"]),
        "versions": settings(run["versions"]),
        "split": split,
        "metrics": metrics,
        "top1": top1,
        "in_use": {row["topk"]: row for row in metrics if row["world"] == "open"},
        "curve": _curve(curves, top1),
        "coverage": _coverage(coverage),
        "acceptance": {wanted: _widest(coverage, wanted) for wanted in _PRECISIONS},
        "losses": _losses(history),
        "validation": _validation(history, run["best_epoch"]),
        "held_out": rows(_HELD_OUT, *scored),
        "words": {part: rows(_WORDS.format(part=part), *scored) for part in ("state", "object")},
        "confusions": rows(_CONFUSIONS, *scored),
        "gallery": gallery(store, rows(f"FROM {_ANSWERS} AND NOT true_is_seen", *scored)),
    }


def _rows(store: Store, run_id: str, sql: str, *parameters: object) -> list[TableRow]:
    return query(store, sql, [run_id, *parameters], runs=[run_id]).as_dicts()


def _read_run(store: Store, run_id: str) -> TableRow:
    if runs := _rows(store, run_id, "FROM runs WHERE run_id = ?"):
        return runs[0]
    raise ScenError(f"{store.uri} has no published run '{run_id}'. `scen results` lists the runs.")


def _coverage(points: list[TableRow]) -> Chart | None:
    line = Series("precision", [(point["coverage"], point["precision"]) for point in points], colour=2)
    return chart([line], from_zero=True, counts=False)


def _widest(points: list[TableRow], precision: float) -> TableRow | None:
    """The point that accepts the most answers, of those that are right this often."""
    return next((point for point in reversed(points) if point["precision"] >= precision), None)


def _curve(curves: list[TableRow], top1: dict[str, TableRow]) -> Chart | None:
    series = []
    for colour, world in enumerate(WORLDS):
        points = [(row["unseen"], row["seen"]) for row in curves if row["world"] == world]
        series.append(Series(f"{world} world", points, "area", colour))
        if row := top1.get(world):
            deployed = [(row["unseen_deployed"], row["seen_deployed"])]
            series.append(Series(f"{world}, deployed bias", deployed, "ring", colour))
    return chart(series, from_zero=True, counts=False)


def _losses(history: list[TableRow]) -> Chart | None:
    """A term that the recipe turns off is zero or null throughout, and is not drawn."""
    epochs = {row["epoch"]: _loss_terms(row) for row in history}
    names = dict.fromkeys(name for terms in epochs.values() for name, loss in terms.items() if loss)
    return chart(
        Series(name.replace("_", " "), [(epoch, epochs[epoch].get(name)) for epoch in epochs], colour=colour)
        for colour, name in enumerate(names)
    )


def _loss_terms(epoch: TableRow) -> dict[str, float | None]:
    """Tables from before `losses` have only the terms with a column."""
    columns = {name.removeprefix("loss_"): x for name, x in epoch.items() if name.startswith("loss_")}
    return columns | settings(epoch["losses"] or "{}")


def _validation(history: list[TableRow], best_epoch: int) -> Chart | None:
    if len(history) < 2:  # A method that is fitted in one go has no course to show.
        return None
    points = [(row["epoch"], row["val_auc"]) for row in history]
    kept = [point for point in points if point[0] == best_epoch]
    return chart([Series("validation AUC", points), Series(f"epoch {best_epoch}, kept", kept, "ring", 7)])
