"""One figure from several seeds."""

from collections.abc import Sequence
from statistics import fmean, stdev

from scen.results.query import Table


class Spread(str):
    """Text for people, which keeps its numbers for programs."""

    numbers: tuple[float, float | None, int]  # The mean, the standard deviation and the count.


def spread(values: Sequence[float | None], *, signed: bool = False) -> Spread | None:
    """The mean ± the sample standard deviation, with the count if some seeds lack the figure."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    mean, deviation = fmean(known), stdev(known) if len(known) > 1 else None
    text = f"{mean:+z.1f}" if signed else f"{mean:.1f}"
    if deviation is not None:
        text += f" ± {deviation:.1f}"
    figure = Spread(text if len(known) == len(values) else f"{text} (n={len(known)})")
    figure.numbers = mean, deviation, len(known)
    return figure


def as_numbers(rows: Table) -> Table:
    """Each column of spreads becomes three: NAME, NAME_sd and NAME_n."""
    columns: dict[str, Sequence[object]] = {}
    for index, name in enumerate(rows.columns):
        cells = [row[index] for row in rows.rows]
        if any(isinstance(cell, Spread) for cell in cells):
            parts = zip(*(cell.numbers if cell else (None, None, 0) for cell in cells), strict=True)
            columns.update(zip((name, f"{name}_sd", f"{name}_n"), parts, strict=True))
        else:
            columns[name] = cells
    return Table(list(columns), list(zip(*columns.values(), strict=True)))
