"""What a study may vary. In YAML, a key has a range, a list of choices, or one value that pins it."""

from collections.abc import Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from scen.config import ConfigTree, RunConfig
from scen.errors import ScenError
from scen.records import Record
from scen.search.values import Choices, Range, Value
from scen.settings import Settings, flatten, override, parse_config

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution


class Space(Record):
    start: ConfigTree  # With the pinned values.
    varied: dict[str, Range | Choices]

    def config_at(self, params: Settings) -> RunConfig:
        return override(parse_config(self.start), params)

    def distributions(self) -> dict[str, BaseDistribution]:
        return {key: values.distribution() for key, values in self.varied.items()}

    def first_params(self) -> dict[str, Value]:
        """The starting config, or the nearest point to it that the space holds."""
        start = flatten(self.start)
        return {key: values.nearest(start[key]) for key, values in self.varied.items()}

    def feature_variants(self) -> list[RunConfig]:
        """The starting config, then one for each other choice of features."""
        choices = {
            key: values.choices
            for key, values in self.varied.items()
            if key.startswith("features.") and isinstance(values, Choices)
        }
        points = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
        configs = [self.config_at(point) for point in ({}, *points)]
        return list({config.features: config for config in configs}.values())


def parse_space(spec: Settings | None, config: RunConfig) -> Space:
    """Without `spec`, or with one that only pins, the method's own space is searched, less what is pinned."""
    spec = flatten(spec or {})
    pinned = {key: value for key, value in spec.items() if not isinstance(value, Mapping | list)}
    start = override(config, pinned)
    wanted = config.search_space if len(pinned) == len(spec) else spec
    varied = {key: _parse_values(key, values, start) for key, values in wanted.items() if key not in pinned}
    if not varied:
        raise ScenError(
            f"A study of {config.method} is left with nothing to vary. In --space, give a key a list of "
            "choices, or a range as in 'KEY: {low: 0.01, high: 1}'."
        )
    return Space(start=start.model_dump(mode="json"), varied=varied)


def _parse_values(key: str, values: Any, config: RunConfig) -> Range | Choices:
    if isinstance(values, Mapping) and set(values) == {"choices"}:
        values = values["choices"]
    if isinstance(values, list) and values:
        return Choices(choices=tuple(dict.fromkeys(_typed(key, value, config) for value in values)))
    return _parse_range(key, values, config)


def _parse_range(key: str, values: Any, config: RunConfig) -> Range:
    try:
        bounds = Range.model_validate(values)
    except ValidationError:
        raise ScenError(
            f"{key} = {values!r} is neither {{low: A, high: B, log: true}} nor a list of choices."
        ) from None
    low, _ = _typed(key, bounds.low, config), _typed(key, bounds.high, config)
    if key.startswith("features.") or isinstance(low, bool):
        raise ScenError(f"{key} cannot have a range. Give it a list of choices.")
    if bounds.low >= bounds.high or (bounds.log and bounds.low <= 0):
        raise ScenError(
            f"{key} needs low under high, and above 0 with log; it has {bounds.low} to {bounds.high}."
        )
    return bounds.model_copy(update={"whole": isinstance(low, int)})


def _typed(key: str, value: Any, config: RunConfig) -> Value:
    """The value as the config would hold it. One that the config refuses raises."""
    checked: Value = flatten(override(config, {key: value}).model_dump())[key]
    if isinstance(checked, list | tuple | dict):
        raise ScenError(f"{key} holds several values, and a study varies only single ones.")
    return checked
