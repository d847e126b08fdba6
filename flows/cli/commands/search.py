"""`scen search`."""

from typing import Annotated

from typer import Option

from ..options import Dataset, Launch, Recipe, Staging, grouped


@grouped
def search(
    dataset: Dataset,
    study: Annotated[str, Option(help="The study's name. The same name resumes or extends it.")],
    trials: Annotated[int, Option(min=1, help="Complete or pruned trials, in all.")],
    recipe: Recipe,
    staging: Staging,
    launch: Launch,
    workers: Annotated[int | None, Option(min=1, help="By default, one for each device.")] = None,
    space: Annotated[
        str | None, Option(metavar="FILE", help="YAML of ranges, choices and pinned values.")
    ] = None,
    minutes: Annotated[float | None, Option(min=0.001, help="Start no trial after this long.")] = None,
) -> None:
    """Search hyperparameters on validation, and retrain the best.

    Example: scen search photos/ --study first --trials 30 --workers 2
    """
    from .. import launching, parsing

    training = parsing.training(recipe, launch)
    plan = parsing.search(study, trials, workers, space, minutes, training, launch)
    source = parsing.source(dataset, staging, launch)
    launching.run("search", launch, dataset=source, search=plan, training=training)
