"""What a command is to train: its config or the configs that go side by side, and the seeds."""

from collections.abc import Sequence

from scen.config import RunConfig
from scen.errors import ScenError
from scen.methods.catalog import BUILT_IN
from scen.pipeline.parameters import Training
from scen.runs.plan import own_code
from scen.settings import flatten, override, resolve, resolve_each

SEEDS_TO_COMPARE = 3


def config_of(training: Training) -> RunConfig:
    return _as_submitted(resolve(training.preset, training.settings, training.method), training)


def _as_submitted(config: RunConfig, training: Training) -> RunConfig:
    """Workers import their own copy of a method, which may be older than the submitter's."""
    for method, code in own_code(config).items():
        if training.own_code.get(method, code) != code:
            raise ScenError(
                f"The workers' copy of {method} differs from yours. Install yours on every worker."
            )
    return config


def seeds_of(training: Training, usual_count: int, skip: int = 0) -> range:
    first = training.seed + skip
    return range(first, first + (training.seeds or usual_count))


def refuse_promotion(training: Training) -> None:
    if training.promote:
        raise ScenError(
            "This trains several recipes, so it cannot promote one. Use `scen promote RUN` after it."
        )


def compared_configs(training: Training, methods: Sequence[str]) -> list[RunConfig]:
    """The others are measured against the first: the training's method if it names one."""
    first = training.method or flatten(training.settings).get("method")
    names = list(
        dict.fromkeys(filter(None, (str(name or "").strip() for name in (first, *(methods or BUILT_IN)))))
    )
    if len(names) < 2:
        raise ScenError(f"A comparison needs two methods or more, such as --methods {','.join(BUILT_IN)}.")
    return [_as_submitted(each, training) for each in resolve_each(training.preset, training.settings, names)]


def ablation_rows(config: RunConfig) -> dict[str, RunConfig]:
    if not config.ablation:
        raise ScenError(
            f"The config of {config.method} defines no ablation. `scen compare` compares methods."
        )
    start = flatten(config.model_dump())
    if off := {
        key for row in config.ablation.values() for key, value in row.items() if start.get(key) == value
    }:
        raise ScenError(
            f"An ablation switches terms off, so {' and '.join(sorted(off))} must start switched on."
        )
    return {row: override(config, settings) for row, settings in config.ablation.items()}
