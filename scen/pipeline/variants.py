"""The configs that a comparison or an ablation trains side by side."""

from collections.abc import Sequence

from scen.config import RunConfig
from scen.errors import ScenError
from scen.methods.catalog import BUILT_IN
from scen.pipeline.parameters import Training
from scen.settings import flatten, override, resolve_each


def compared_configs(training: Training, methods: Sequence[str]) -> list[RunConfig]:
    """The others are measured against the first: the training's method if it names one."""
    first = training.method or flatten(training.settings).get("method")
    names = list(
        dict.fromkeys(filter(None, (str(name or "").strip() for name in (first, *(methods or BUILT_IN)))))
    )
    if len(names) < 2:
        raise ScenError(f"A comparison needs two methods or more, such as --methods {','.join(BUILT_IN)}.")
    return resolve_each(training.preset, training.settings, names)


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
