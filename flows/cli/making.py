"""The commands that run a flow."""

from typing import Annotated

from typer import Argument, Option

from .options import Dataset, Launch, Recipe, RunName, Splits, Staging, grouped


@grouped
def demo(recipe: Recipe, launch: Launch) -> None:
    """Draw a small synthetic dataset and train on it.

    Example: scen demo
    """
    from . import launching, parsing

    training = parsing.training(recipe, launch, seeds=1)
    launching.run("train", launch, dataset=parsing.demo_source(launch), training=training)


@grouped
def stage(dataset: Dataset, staging: Staging, launch: Launch) -> None:
    """Check a dataset, split it if need be, and copy it into the store.

    Example: scen stage photos/labels.xlsx --column state=Colour
    """
    from . import launching, parsing

    launching.run("stage", launch, dataset=parsing.source(dataset, staging, launch))


@grouped
def train(dataset: Dataset, recipe: Recipe, staging: Staging, launch: Launch) -> None:
    """Stage, extract features, train, evaluate and publish.

    Example: scen train photos/ --seeds 3 --set train.epochs=20
    """
    from . import launching, parsing

    training = parsing.training(recipe, launch, seeds=1)
    launching.run("train", launch, dataset=parsing.source(dataset, staging, launch), training=training)


@grouped
def ablate(dataset: Dataset, recipe: Recipe, staging: Staging, launch: Launch) -> None:
    """Train with and without the contrastive terms and the STM.

    Example: scen ablate photos/ --seeds 5
    """
    from . import launching, parsing

    training = parsing.training(recipe, launch, seeds=3)
    launching.run("ablate", launch, dataset=parsing.source(dataset, staging, launch), training=training)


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
    from . import launching, parsing

    training = parsing.training(recipe, launch, seeds=3)
    plan = parsing.search(study, trials, workers, space, minutes, training, launch)
    source = parsing.source(dataset, staging, launch)
    launching.run("search", launch, dataset=source, search=plan, training=training)


@grouped
def evaluate(
    run: RunName,
    staging: Staging,
    launch: Launch,
    dataset: Annotated[str | None, Argument(metavar="[DATASET]", help="By default, the run's own.")] = None,
    splits: Splits = "all",
) -> None:
    """Score a run, leaving out any image that it trained on.

    Example: scen evaluate latest
    """
    from scen.runs.run import find_run
    from scen.store.store import open_store

    from . import launching, parsing

    run_id = find_run(open_store(parsing.portable(launch.store, launch)), run).run_id
    source = (
        parsing.source(dataset, staging, launch).model_copy(update={"for_scoring": True}) if dataset else None
    )
    launching.run("evaluate", launch, run=run_id, dataset=source, splits=splits)


@grouped
def publish(launch: Launch) -> None:
    """Write whatever the tables lack of the store's finished runs.

    Example: scen publish --store s3://bucket/scen
    """
    from scen.runs.run import require_runs
    from scen.store.store import open_store

    from . import launching

    require_runs(open_store(launch.store))
    launching.run("publish", launch)


COMMANDS = (demo, stage, train, ablate, search, evaluate, publish)
