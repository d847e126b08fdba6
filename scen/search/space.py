"""What a study may vary. In YAML, a key has a range, a list of choices, or one value that pins it."""

import math
from collections.abc import Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from scen.config import RunConfig
from scen.errors import ScenError
from scen.records import Record
from scen.settings import Settings, flatten, override

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

Value = bool | int | float | str | None

# Adam sees only the weights' ratios, so loss.alpha stays as it is.
DEFAULT_SPACE: dict[str, Any] = {
    "contrast.tau_state": {"low": 0.03, "high": 1.0, "log": True},
    "contrast.tau_object": {"low": 0.03, "high": 1.0, "log": True},
    "contrast.negatives": {"low": 2, "high": 128, "log": True},
    "loss.beta": {"low": 0.003, "high": 1.0, "log": True},
    "loss.contrast": {"low": 0.01, "high": 2.0, "log": True},
}


class Range(Record):
    low: float
    high: float
    log: bool = False
    whole: bool = False  # Follows from the key's type.


class Space(Record):
    start: RunConfig  # With the pinned values.
    varied: dict[str, Range | tuple[Value, ...]]

    def distributions(self) -> "dict[str, BaseDistribution]":
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        return {
            key: CategoricalDistribution(values)
            if not isinstance(values, Range)
            else IntDistribution(int(values.low), int(values.high), values.log)
            if values.whole
            else FloatDistribution(values.low, values.high, values.log)
            for key, values in self.varied.items()
        }

    def first_params(self) -> dict[str, Value]:
        """The starting config, or the nearest point to it that the space holds."""
        start = flatten(self.start.model_dump())
        return {key: _nearest(start[key], values) for key, values in self.varied.items()}

    def feature_variants(self) -> list[RunConfig]:
        """The starting config, then one for each other choice of features."""
        choices = {k: v for k, v in self.varied.items() if k.startswith("features.") and isinstance(v, tuple)}
        variants = (
            override(self.start, dict(zip(choices, values, strict=True)))
            for values in product(*choices.values())
        )
        return list(dict.fromkeys([self.start, *variants]))


def parse_space(spec: Settings | None, config: RunConfig) -> Space:
    """Without `spec`, or with one that only pins, the default space is searched, less what is pinned."""
    spec = flatten(spec or {})
    pinned = {key: value for key, value in spec.items() if not isinstance(value, Mapping | list)}
    if len(pinned) == len(spec):
        spec = DEFAULT_SPACE
    start = override(config, pinned)
    varied = {key: _parse(key, values, start) for key, values in spec.items() if key not in pinned}
    if not varied:
        raise ScenError(
            "The space pins every key. Give one a range, as in 'loss.beta: {low: 0.01, high: 1}'."
        )
    return Space(start=start, varied=varied)


def _parse(key: str, values: Any, config: RunConfig) -> Range | tuple[Value, ...]:
    def typed(value: Any) -> Value:
        checked: Value = flatten(override(config, {key: value}).model_dump())[key]
        return checked

    if isinstance(values, Mapping) and set(values) == {"choices"}:
        values = values["choices"]
    if isinstance(values, list) and values:
        return tuple(dict.fromkeys(map(typed, values)))
    try:
        bounds = Range.model_validate(values)
    except ValidationError:
        raise ScenError(
            f"{key} = {values!r} is neither {{low: A, high: B, log: true}} nor a list of choices."
        ) from None
    low, _ = typed(bounds.low), typed(bounds.high)
    if key.startswith("features.") or isinstance(low, bool):
        raise ScenError(f"{key} cannot have a range. Give it a list of choices.")
    if bounds.low >= bounds.high or (bounds.log and bounds.low <= 0):
        raise ScenError(
            f"{key} needs low under high, and above 0 with log; it has {bounds.low} to {bounds.high}."
        )
    return bounds.model_copy(update={"whole": isinstance(low, int)})


def _nearest(value: Any, values: Range | tuple[Value, ...]) -> Value:
    if isinstance(values, Range):
        inside: float = min(max(value, values.low), values.high)
        return int(inside) if values.whole else inside

    def distance(choice: Value) -> float:
        if isinstance(choice, int | float) and isinstance(value, int | float):
            return abs(choice - value)
        return 0 if choice == value else math.inf

    return min(values, key=distance)
