"""How a model in use turns scores into ranked pairs with probabilities."""

import math
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from scen.errors import ScenError
from scen.evaluation.shortlist import PAIRS_PER_BLOCK, Scorer, Shortlist, shortlist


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
