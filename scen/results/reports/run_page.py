"""What a run's report shows."""

from typing import Any

from scen.errors import ScenError
from scen.pairs import WORLDS
from scen.results.query import TableRow, query
from scen.results.recipes import settings
from scen.results.reports.charts import Chart, Series, chart
from scen.results.reports.gallery import gallery
from scen.store.store import Store

_SCORED = "run_id = ? AND fingerprint = ? AND split = ?"
_ANSWERS = f"predictions WHERE {_SCORED} AND world = 'closed' AND rank = 1"
_ACCURACY = f"""
    SELECT true_{{part}} AS name, count(*) AS images, count_if({{part}} != true_{{part}}) AS errors,
        100 * avg(({{part}} = true_{{part}})::INT) FILTER (true_is_seen) AS seen,
        100 * avg(({{part}} = true_{{part}})::INT) FILTER (NOT true_is_seen) AS unseen
    FROM {_ANSWERS} GROUP BY true_{{part}} ORDER BY errors DESC, name
"""
_CONFUSIONS = f"""
    SELECT true_state, true_object, true_is_seen, state, object, is_seen, count(*) AS images,
        100 * count(*) / sum(count(*)) OVER (PARTITION BY true_state, true_object) AS share
    FROM {_ANSWERS} GROUP BY true_state, true_object, true_is_seen, state, object, is_seen
    QUALIFY state != true_state OR object != true_object
    ORDER BY images DESC, true_state, true_object, state, object LIMIT 10
"""


def run_page(store: Store, run_id: str) -> dict[str, Any]:
    def rows(sql: str, *parameters: object) -> list[TableRow]:
        return query(store, sql, [run_id, *parameters], runs=[run_id]).as_dicts()

    runs = rows("SELECT * FROM runs WHERE run_id = ?")
    if not runs:
        raise ScenError(f"{store.uri} has no published run '{run_id}'. `scen results` lists the runs.")
    run = runs[0]
    own = rows("FROM metrics WHERE run_id = ? AND fingerprint = ? ORDER BY world, topk", run["fingerprint"])
    split = "test" if any(row["split"] == "test" for row in own) else "val"
    scored = run["fingerprint"], split
    metrics = [row for row in own if row["split"] == split]
    top1 = {row["world"]: row for row in metrics if row["topk"] == 1}
    curves = rows(f"FROM curves WHERE {_SCORED} AND topk = 1 ORDER BY bias NULLS LAST", *scored)
    history = rows("FROM history WHERE run_id = ? ORDER BY epoch")
    return {
        "run": run,
        "settings": settings(run["config"]),
        "versions": settings(run["versions"]),
        "split": split,
        "metrics": metrics,
        "top1": top1,
        "curve": _curve(curves, top1),
        "losses": _losses(history),
        "validation": _validation(history, run["best_epoch"]),
        "accuracy": {part: rows(_ACCURACY.format(part=part), *scored) for part in ("state", "object")},
        "confusions": rows(_CONFUSIONS, *scored),
        "gallery": gallery(store, rows(f"FROM {_ANSWERS} AND NOT true_is_seen", *scored)),
    }


def _curve(curves: list[TableRow], top1: dict[str, TableRow]) -> Chart | None:
    series = []
    for colour, world in enumerate(WORLDS):
        points = [(row["unseen"], row["seen"]) for row in curves if row["world"] == world]
        series.append(Series(f"{world} world", points, "area", colour))
    deployed = [(row["unseen_deployed"], row["seen_deployed"]) for row in top1.values()]
    return chart([*series, Series("deployed bias", deployed, "ring", 7)], from_zero=True, counts=False)


def _losses(history: list[TableRow]) -> Chart | None:
    """A term that the recipe turns off is zero or null throughout, and is not drawn."""
    columns = [column for row in history[:1] for column in row if column.startswith("loss_")]
    return chart(
        Series(
            column.removeprefix("loss_").replace("_", " "),
            [(row["epoch"], row[column]) for row in history],
            colour=colour % 8,
        )
        for colour, column in enumerate(columns)
        if any(row[column] for row in history)
    )


def _validation(history: list[TableRow], best_epoch: int) -> Chart | None:
    points = [(row["epoch"], row["val_auc"]) for row in history]
    kept = [point for point in points if point[0] == best_epoch]
    return chart([Series("validation AUC", points), Series(f"epoch {best_epoch}, kept", kept, "ring", 7)])
