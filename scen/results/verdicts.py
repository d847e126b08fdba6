"""A gain, and what may be concluded from it, in words."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "no clear difference"
    AHEAD = "ahead, but one seed cannot tell"
    BEHIND = "behind, but one seed cannot tell"
    SAME = "the same config as the baseline"
    FEW_PAIRS = "too few pairs to judge"
    OLD_SCORES = "`scen evaluate RUN` gives the interval"


_SENTENCES = {
    Verdict.BETTER: "{name} is better than {baseline}, by more than noise: {gain}.",
    Verdict.WORSE: "{name} is worse than {baseline}, by more than noise: {gain}.",
    Verdict.UNCLEAR: "{name} and {baseline} show no clear difference: {gain}.",
    Verdict.AHEAD: "{name} is ahead of {baseline}, but one seed cannot tell if that is luck: {gain}.",
    Verdict.BEHIND: "{name} is behind {baseline}, but one seed cannot tell if that is luck: {gain}.",
    Verdict.SAME: "{name} is the same config as {baseline}.",
    Verdict.FEW_PAIRS: "{name} cannot be judged against {baseline} on so few pairs: {gain}.",
    Verdict.OLD_SCORES: "{name} cannot be judged against {baseline} yet: {gain}.",
}


class Gain(NamedTuple):
    """Over the baseline, in points of AUC."""

    verdict: Verdict
    value: float | None = None
    low: float | None = None  # The ends of the 95% interval.
    high: float | None = None

    @property
    def text(self) -> str | None:
        return None if self.value is None else f"{self.value:+z.1f}"

    @property
    def interval(self) -> str | None:
        return None if self.low is None else f"{self.low:+z.1f} to {self.high:+z.1f}"

    def sentence(self, name: str, baseline: str) -> str:
        gain = f"{self.text} AUC" if self.text else "there is no AUC"
        if self.interval:
            gain += f" (95% interval {self.interval})"
        return _SENTENCES[self.verdict].format(name=f"“{name}”", baseline=f"“{baseline}”", gain=gain)


def judge(value: float, margin: float, *, covers_seeds: bool) -> Gain:
    """The seeds' noise can only widen an interval, so one that holds zero without it holds zero with it."""
    if abs(value) <= margin:
        verdict = Verdict.UNCLEAR
    elif covers_seeds:
        verdict = Verdict.BETTER if value > 0 else Verdict.WORSE
    else:
        verdict = Verdict.AHEAD if value > 0 else Verdict.BEHIND
    return Gain(verdict, value, max(value - margin, -100), min(value + margin, 100))
