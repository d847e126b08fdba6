"""A chart's geometry, in percent of its frame, so that the page can stretch it and its text stays sharp."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

Point = tuple[float, float]


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float | None, float | None]]  # Undefined points are left out.
    mark: Literal["line", "area", "dots", "ring"] = "line"
    colour: int = 0  # The stylesheet has c0 to c7, and higher numbers go round again.


class Tick(NamedTuple):
    label: str
    position: float


class Chart(NamedTuple):
    series: list[Series]  # In percent from the left and from the top.
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def chart(series: Iterable[Series], *, from_zero: bool = False, counts: bool = True) -> Chart | None:
    """Scale the series to one frame. `counts` says that x is a whole number. None if no point is defined."""
    drawn = [(one, points) for one in series if (points := _defined(one))]
    if not drawn:
        return None
    origin = [(0.0, 0.0)] if from_zero else []
    xs, ys = zip(*origin, *(point for _, points in drawn for point in points), strict=True)
    x_steps, y_steps = _steps(xs, smallest=1 if counts else 0), _steps(ys, smallest=0)
    return Chart(
        [
            one._replace(points=[(_percent(x, x_steps), _percent(y, y_steps[::-1])) for x, y in points])
            for one, points in drawn
        ],
        [Tick(f"{x:g}", _percent(x, x_steps)) for x in x_steps],
        [Tick(f"{y:g}", _percent(y, y_steps[::-1])) for y in y_steps],
    )


class Whiskers(NamedTuple):
    zero: float
    rows: dict[str, list[float]]  # The low end, the value and the high end, in percent from the left.


def whiskers(intervals: Mapping[str, Sequence[float | None]]) -> Whiskers:
    """Scale the intervals that are defined to one axis, on which zero lies."""
    known = {name: [x for x in ends if x is not None] for name, ends in intervals.items() if None not in ends}
    steps = _steps([0, *(x for ends in known.values() for x in ends)], smallest=0)
    return Whiskers(_percent(0, steps), {name: [_percent(x, steps) for x in known[name]] for name in known})


def _defined(series: Series) -> list[Point]:
    return [(x, y) for x, y in series.points if x is not None and y is not None and math.isfinite(x + y)]


def _steps(values: Sequence[float], *, smallest: float) -> list[float]:
    """Two to seven round numbers that enclose the values."""
    low, high = min(values), max(values)
    rough = max((high - low or 1) / 5, smallest)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _percent(value: float, steps: Sequence[float]) -> float:
    return round(abs(100 * (value - steps[0]) / (steps[-1] - steps[0])), 2)
