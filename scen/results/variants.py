"""What is compared: the variants of a comparison, an ablation or a study, or two named configs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scen.datasets.dataset import Version
from scen.errors import ScenError
from scen.results.query import TableRow, query
from scen.results.recipes import recipe
from scen.store.store import Store

# In the order of their variants, which tables from before `members.position` do not record.
_TITLES = {
    "classifiers": "classifiers alone",
    "contrastive": "+ contrastive",
    "stm": "+ STM",
    "both": "+ both",
    "start": "starting config",
    "best": "best config",
}


class Variant(NamedTuple):
    name: str  # Short, for a terminal or a program.
    title: str  # For a paper or a report.
    runs: list[TableRow]  # Rows of `runs`, by seed.
    note: str | None = None  # Says so, if it stands for a final model.


def final_note(run_id: str, held_out: str) -> str:
    return (
        f"{run_id} is a final model: it trained on every labelled image, so none is left to score it on. "
        f"The figures are those of run {held_out}, the same recipe trained without the held-out images."
    )


def read_members(store: Store, name: str) -> list[Variant]:
    """The baseline comes first. Empty for a study that has so far only run trials."""
    sql = """
        SELECT kind, variant, runs.* FROM members JOIN runs USING (run_id) WHERE name = ?
        ORDER BY position, list_position(?, variant), seed
    """
    members = grouped(query(store, sql, [name, list(_TITLES)]).as_dicts(), "variant")
    if not members:
        _require_study(store, name)
    labels = [runs[0]["label"] for runs in members.values()]
    shown = _told_apart(labels, [_TITLES.get(variant, variant) for variant in members])
    is_comparison = all(runs[0]["kind"] == "comparison" for runs in members.values())
    return list(map(Variant, shown if is_comparison else members, shown, members.values(), strict=True))


def _require_study(store: Store, name: str) -> None:
    sql = "SELECT name FROM members UNION SELECT study FROM trials ORDER BY 1"
    known = [known for (known,) in query(store, sql).rows]
    if name not in known:
        raise ScenError(
            f"{store.uri} has no comparison, ablation or study called '{name}'. "
            f"It has: {', '.join(known) or 'none'}. To compare two configs, name both."
        )


def read_runs(store: Store, dataset: str | None = None) -> list[TableRow]:
    """Rows of `runs`, newest first within a dataset, each with the `ablation` row that it is, if any.

    A final model has no figures, so it is no row here, but among the `finals` of its held-out run.
    """
    sql = """
        SELECT *,
            (SELECT min(variant) FROM members WHERE run_id = runs.run_id AND kind = 'ablation') AS ablation,
            array(SELECT run_id FROM runs AS other WHERE other.held_out = runs.run_id ORDER BY 1) AS finals
        FROM runs WHERE held_out IS NULL ORDER BY dataset, finished_at DESC, run_id
    """
    runs = query(store, sql).as_dicts()
    if dataset is None:
        return runs
    if named := [run for run in runs if run["dataset"] == dataset]:
        return named
    # The same data under a second name reuses the runs of the first.
    keys = {entry.key for entry in store.location.list(f"datasets/{dataset}/versions")}
    if same := [run for run in runs if Version(name=dataset, fingerprint=run["fingerprint"]).key in keys]:
        return [{**run, "dataset": dataset} for run in same]
    known = ", ".join(grouped(runs, "dataset")) or "none"
    raise ScenError(f"{store.uri} has no run on '{dataset}'. The datasets with runs are: {known}.")


def find_configs(store: Store, references: Sequence[str], dataset: str | None = None) -> list[Variant]:
    """Every seed of the config that each label, config id, run id or unique prefix names.

    A final model names the config of its held-out run.
    """
    configs = grouped(read_runs(store, dataset), "config_id")
    ids = [_find_config(configs, reference) for reference in references]
    if len(set(ids)) < len(ids):
        raise ScenError(f"Both name config {ids[0]}, whose seeds are taken together. Name two configs.")
    found = [sorted(configs[config_id], key=lambda run: run["seed"]) for config_id in ids]
    names = _told_apart([runs[0]["label"] for runs in found], ids)
    notes = map(_note, found, references, strict=True)
    return list(map(Variant, names, titles(found), found, notes, strict=True))


def _note(seeds: list[TableRow], reference: str) -> str | None:
    if _named(seeds, reference):
        return None
    return next(final_note(final, run["run_id"]) for run in seeds for final in _finals(run, reference))


def _named(runs: list[TableRow], reference: str) -> list[TableRow]:
    return [run for run in runs if reference in (run["label"], run["method"])] or [
        run for run in runs if run["run_id"].startswith(reference)
    ]


def _finals(run: TableRow, prefix: str) -> list[str]:
    return [final for final in run["finals"] if final.startswith(prefix)]


def _find_config(configs: dict[str, list[TableRow]], reference: str) -> str:
    runs = [run for seeds in configs.values() for run in seeds]
    matches = _named(runs, reference) or [run for run in runs if _finals(run, reference)]
    found = grouped(matches, "config_id")
    if not found:
        raise ScenError(f"'{reference}' is no label, config id or run id. `scen results` lists the configs.")
    if len(found) > 1:
        listed = [
            f"{config_id} (on {seeds[0]['dataset']}, {seeds[0]['finished_at']:%Y-%m-%d %H:%M})"
            for config_id, seeds in found.items()
        ]
        raise ScenError(
            f"'{reference}' matches {len(found)} configs. Give an id, or --dataset if they differ in that: "
            f"{', '.join(listed[:10])}."
        )
    return next(iter(found))


def describe(seeds: Sequence[TableRow]) -> str:
    """A config's label, or else its recipe."""
    label, ablation_row = (
        next((run[key] for run in seeds if run[key]), None) for key in ("label", "ablation")
    )
    return label or recipe(seeds[0], ablation_row)


def titles(configs: Sequence[Sequence[TableRow]]) -> list[str]:
    """A name for each config, with its id where two would read the same."""
    names = list(map(describe, configs))
    return _told_apart(
        names, [f"{name} ({own[0]['config_id']})" for name, own in zip(names, configs, strict=True)]
    )


def _told_apart(names: Sequence[str | None], others: Sequence[str]) -> list[str]:
    """Each name, or the other in its place where it is missing or shared."""
    return [
        name if name and names.count(name) == 1 else other for name, other in zip(names, others, strict=True)
    ]


def grouped(rows: Iterable[TableRow], column: str) -> dict[str, list[TableRow]]:
    groups: dict[str, list[TableRow]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups
