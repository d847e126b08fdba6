"""What a study may try for one config key: a range, or a list of choices."""

import math
from typing import TYPE_CHECKING

from scen.records import Record

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

Value = bool | int | float | str | None


class Range(Record):
    low: float
    high: float
    log: bool = False
    whole: bool = False  # Follows from the key's type.

    def distribution(self) -> BaseDistribution:
        from optuna.distributions import FloatDistribution, IntDistribution

        if self.whole:
            return IntDistribution(int(self.low), int(self.high), self.log)
        return FloatDistribution(self.low, self.high, self.log)

    def nearest(self, value: Value) -> Value:
        inside = min(max(value, self.low), self.high) if isinstance(value, int | float) else self.low
        return int(inside) if self.whole else inside


class Choices(Record):
    choices: tuple[Value, ...]

    def distribution(self) -> BaseDistribution:
        from optuna.distributions import CategoricalDistribution

        return CategoricalDistribution(self.choices)

    def nearest(self, value: Value) -> Value:
        def distance(choice: Value) -> float:
            if isinstance(choice, int | float) and isinstance(value, int | float):
                return abs(choice - value)
            return 0 if choice == value else math.inf

        return min(self.choices, key=distance)
