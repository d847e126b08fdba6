"""`scen results`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from scen.errors import ScenError

from ..options import STORE, Format, Json, StoreUri

if TYPE_CHECKING:
    from scen.results.figures import Audience
    from scen.results.variants import Variant
    from scen.store.store import Store

_AUDIENCES: "dict[str, Audience]" = {
    "table": "terminal",
    "markdown": "paper",
    "latex": "paper",
    "csv": "program",
}


def results(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME | A B]",
            help="A comparison, an ablation or a study; or two configs, by label, config id or run.",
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
    from scen.results.summary import summarise, summarise_comparison
    from scen.store.store import open_store

    from ..terminal import print_as, say

    opened = open_store(store)
    audience = "program" if json else _AUDIENCES[format]
    if not names:
        print_as(summarise(opened, dataset, audience), format, json)
        return
    comparison = compare(opened, _variants(opened, names, dataset))
    print_as(summarise_comparison(comparison, audience), format, json)
    for sentence in [*comparison.sentences([one.name for one in comparison.variants]), *comparison.notes]:
        say(sentence)


def _variants(store: "Store", names: list[str], dataset: str | None) -> "list[Variant]":
    from scen.results.variants import find_configs, read_members
    from scen.runs.run import find_run

    if len(names) > 2:
        raise ScenError(f"Give one name or two configs, not {len(names)}. Quote a label that has spaces.")
    if len(names) == 2:
        pointers = ("latest", "production")
        ids = [find_run(store, name).run_id if name.partition(":")[0] in pointers else name for name in names]
        return find_configs(store, ids, dataset)
    if dataset:
        raise ScenError(f"'{names[0]}' has one dataset. Give the name or --dataset, not both.")
    return read_members(store, names[0])
