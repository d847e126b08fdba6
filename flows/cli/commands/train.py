"""`scen demo`, `scen train` and `scen ablate`."""

from ..options import Dataset, DemoRecipe, Launch, Promote, Recipe, Staging, grouped


@grouped
def demo(recipe: DemoRecipe, launch: Launch) -> None:
    """Draw a small synthetic dataset and train on it, by default with the preset `fast`.

    Example: scen demo
    """
    from .. import launching, parsing

    training = parsing.training(recipe, launch)
    launching.run("train", launch, dataset=parsing.demo_source(launch), training=training)


@grouped
def train(
    dataset: Dataset, recipe: Recipe, staging: Staging, launch: Launch, promote: Promote = False
) -> None:
    """Stage, extract features, train, evaluate and publish.

    Example: scen train photos/ --seeds 3 --set train.epochs=20
    """
    from .. import launching, parsing

    training = parsing.training(recipe, launch).model_copy(update={"promote": promote})
    launching.run("train", launch, dataset=parsing.source(dataset, staging, launch), training=training)


@grouped
def ablate(dataset: Dataset, recipe: Recipe, staging: Staging, launch: Launch) -> None:
    """Train with and without the contrastive terms and the STM.

    Example: scen ablate photos/ --seeds 5
    """
    from .. import launching, parsing

    training = parsing.training(recipe, launch)
    launching.run("ablate", launch, dataset=parsing.source(dataset, staging, launch), training=training)
