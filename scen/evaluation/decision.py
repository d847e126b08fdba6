"""How a model in use turns scores into ranked pairs with probabilities."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from scen.errors import ScenError
from scen.evaluation.curve import Sweep, Truth
from scen.evaluation.shortlist import PAIRS_PER_BLOCK, Scorer, Shortlist, shortlist

CALIBRATION_SCORES = 50_000_000  # One temperature needs few images, so huge worlds use a sample.


def check_ranking(topk: int, bias: float | None) -> None:
    if topk < 1 or not math.isfinite(bias or 0):
        raise ScenError(f"topk must be at least 1 and bias finite; they are {topk} and {bias}.")


class Ranking(NamedTuple):
    pairs: Tensor  # [N, K], -1 where candidates run out
    probabilities: Tensor  # [N, K]


class Decision(NamedTuple):
    """The probability of a candidate is the softmax of (score + bias if unseen) / temperature."""

    seen: Tensor
    unseen: Tensor
    bias: float = 0.0
    temperature: float = 1.0

    def shortlist(self, scorer: Scorer, k: int) -> Shortlist:
        return shortlist(scorer, self.seen, self.unseen, k)

    def rank(self, scorer: Scorer, best: Shortlist, k: int) -> Ranking:
        scores, pairs = best.ranked(self.bias, k)
        return Ranking(pairs, self.probability(scorer, scores))

    def probability(self, scorer: Scorer, biased: Tensor) -> Tensor:
        """Probabilities of scores [N, K] that already include the bias."""
        return (biased / self.temperature - self.log_partition(scorer)[:, None]).exp().clamp(max=1)

    def log_partition(self, scorer: Scorer) -> Tensor:  # [N]
        parts = (
            torch.cat([(scores / self.temperature).logsumexp(dim=0) for scores in scorer(block)]).double()
            + bias / self.temperature
            for pairs, bias in ((self.seen, 0.0), (self.unseen, self.bias))
            for block in pairs.split(PAIRS_PER_BLOCK)
            if len(block)
        )
        return reduce(torch.logaddexp, parts)


def calibrate(scorer_of: Callable[[Tensor], Scorer], truth: Truth, seen: Tensor, unseen: Tensor) -> Decision:
    """Choose the bias and the temperature on validation. `scorer_of` scores the images of given indices."""
    everything = torch.arange(len(truth.pairs), device=truth.pairs.device)
    decision = Decision(seen, unseen)
    decision = decision._replace(
        bias=Sweep(decision.shortlist(scorer_of(everything), 1), truth, 1).best_bias()
    )

    rows = everything[truth.is_seen | torch.isin(truth.pairs, unseen)]
    if not len(rows):
        return decision
    rows = rows[:: math.ceil(len(rows) * (len(seen) + len(unseen)) / CALIBRATION_SCORES)]
    scorer = scorer_of(rows)
    true = _true_scores(scorer, truth.pairs[rows]) + decision.bias * ~truth.is_seen[rows]

    def surprise(log_temperature: float) -> float:
        tried = decision._replace(temperature=math.exp(log_temperature))
        return float((tried.log_partition(scorer) - true / tried.temperature).mean())

    return decision._replace(temperature=math.exp(_minimise(surprise, math.log(0.25), math.log(32))))


def _true_scores(scorer: Scorer, pairs: Tensor) -> Tensor:
    distinct, row = pairs.unique(return_inverse=True)
    return torch.cat(list(scorer(distinct)), dim=1).gather(0, row[None])[0].double()


def _minimise(function: Callable[[float], float], low: float, high: float) -> float:
    """Golden-section search, to about one percent of a temperature."""
    ratio = (math.sqrt(5) - 1) / 2
    best = low + ratio * (high - low)
    least = function(best)
    for _ in range(11):
        other = low + high - best
        if (value := function(other)) < least:
            best, other, least = other, best, value
        low, high = (other, high) if other < best else (low, other)
    return best
