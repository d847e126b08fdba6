"""One figure from several seeds."""

from collections.abc import Sequence
from statistics import fmean, stdev


def spread(values: Sequence[float | None], *, signed: bool = False) -> str | None:
    """The mean ± the sample standard deviation, with the count if some seeds lack the figure."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    text = f"{fmean(known):+z.1f}" if signed else f"{fmean(known):.1f}"
    if len(known) > 1:
        text += f" ± {stdev(known):.1f}"
    return text if len(known) == len(values) else f"{text} (n={len(known)})"
