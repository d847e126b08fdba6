"""`scen compare`."""

from typing import Annotated

from typer import Option

from ..options import Dataset, Launch, Recipe, Staging, grouped


@grouped
def compare(
    dataset: Dataset,
    recipe: Recipe,
    staging: Staging,
    launch: Launch,
    methods: Annotated[
        str, Option(metavar="A,B,...", help="By default, every built-in one that the backbone allows.")
    ] = "",
) -> None:
    """Train several methods on the same features, splits and seeds.

    The others are measured against the first, or against --method.

    Example: scen compare photos/ --methods scen,probe,zero-shot
    """
    from .. import launching, parsing

    names = methods.split(",") if methods else []
    training = parsing.training(recipe, launch, names)
    source = parsing.source(dataset, staging, launch)
    launching.run("compare", launch, dataset=source, methods=names, training=training)
