"""`scen results`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from scen.errors import ScenError

from ..figures import is_group, run_with_figures
from ..options import STORE, Format, Json, StoreUri

if TYPE_CHECKING:
    from scen.results.figures import Audience
    from scen.results.variants import Variant
    from scen.store.store import Store

_AUDIENCES: dict[str, Audience] = {
    "table": "terminal",
    "markdown": "paper",
    "latex": "paper",
    "csv": "program",
}


def results(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN | NAME | A B]",
            help="A run, a comparison, an ablation or a study; or two configs, by label, config id or run.",
        ),
    ] = None,
    dataset: Annotated[str | None, Option(help="Only this dataset's runs.")] = None,
    format: Format = "table",
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """List configs with their seeds' mean and spread, or say whether B is better than A.

    Example: scen results --format latex
    """
    from scen.results.comparison import compare
    from scen.results.figures import as_numbers
    from scen.results.summary import FINAL_NOTE, summarise, summarise_comparison, summarise_runs
    from scen.store.store import open_store

    from ..terminal import print_as, say

    opened = open_store(store)
    audience = "program" if json else _AUDIENCES[format]
    if not names:
        table = summarise(opened, dataset, audience)
        notes = [FINAL_NOTE] if "final_model" in table.columns else []
    elif len(names) == 1 and not dataset and _is_run(opened, names[0]) and not is_group(opened, names[0]):
        table = summarise_runs(opened, [run_with_figures(opened, names[0])])
        notes = [FINAL_NOTE] if "held_out_run" in table.columns else []
        table = as_numbers(table) if audience == "program" else table
    else:
        comparison = compare(opened, _variants(opened, names, dataset))
        table = summarise_comparison(comparison, audience)
        notes = [*comparison.sentences([one.name for one in comparison.variants]), *comparison.notes]
    print_as(table, format, json)
    for note in notes:
        say(note)


def _variants(store: Store, names: list[str], dataset: str | None) -> list[Variant]:
    from scen.results.variants import find_configs, read_members

    if len(names) > 2:
        raise ScenError(f"Give one name or two configs, not {len(names)}. Quote a label that has spaces.")
    if len(names) == 2:
        ids = [run_with_figures(store, name) if _is_model(store, name) else name for name in names]
        return find_configs(store, ids, dataset)
    if dataset:
        raise ScenError(f"'{names[0]}' has one dataset. Give the name or --dataset, not both.")
    return read_members(store, names[0])


def _is_run(store: Store, name: str) -> bool:
    from scen.runs.run import run_ids

    return _is_model(store, name) or any(run_id.startswith(name) for run_id in run_ids(store))


def _is_model(store: Store, name: str) -> bool:
    """Whether it names one model, and so cannot be a config's label or id."""
    from scen.runs.run import run_ids

    return name.partition(":")[0] in ("latest", "production") or name in run_ids(store)
