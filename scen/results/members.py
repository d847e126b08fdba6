"""The runs of an ablation or a study, and how each variant compares with the baseline."""

from scen.errors import ScenError
from scen.results.query import Table, TableRow, query
from scen.results.spread import spread
from scen.store.store import Store

_VARIANTS = ["classifiers", "contrastive", "stm", "both", "start", "best"]  # Each kind's baseline is first.


def read_members(store: Store, name: str) -> dict[str, list[TableRow]]:
    """Each variant's rows of `runs`, by seed. Empty for a study that has so far only run trials."""
    sql = """
        SELECT variant, runs.* FROM members JOIN runs USING (run_id) WHERE name = ?
        ORDER BY list_position(?, variant), seed
    """
    variants: dict[str, list[TableRow]] = {}
    for run in query(store, sql, [name, _VARIANTS]).as_dicts():
        variants.setdefault(run["variant"], []).append(run)
    if not variants:
        sql = "SELECT name FROM members UNION SELECT study FROM trials ORDER BY 1"
        known = [known for (known,) in query(store, sql).rows]
        if name not in known:
            remedy = (
                f"It has: {', '.join(known)}." if known else "Make one with `scen ablate` or `scen search`."
            )
            raise ScenError(f"{store.uri} has no ablation or study called '{name}'. {remedy}")
    return variants


def compare(variants: dict[str, list[TableRow]]) -> Table:
    """Each variant's AUC, and its gain over the first variant on the seeds that the two share."""
    tested = any(run["test_auc"] is not None for runs in variants.values() for run in runs)
    splits = ["val", "test"] if tested else ["val"]
    baseline = next(iter(variants.values()), [])
    rows = []
    for variant, runs in variants.items():
        cells = []
        for column in (f"{split}_auc" for split in splits):
            base = {run["seed"]: run[column] for run in baseline if run[column] is not None}
            gains = [
                run[column] - base[run["seed"]] if run[column] is not None and run["seed"] in base else None
                for run in runs
            ]
            gain = None if runs is baseline else spread(gains, signed=True)
            cells += [spread([run[column] for run in runs]), gain]
        rows.append((variant, len(runs), *cells))
    return Table(["variant", "n", *(f"{split}_{what}" for split in splits for what in ("auc", "gain"))], rows)
