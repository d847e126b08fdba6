"""How a model in use turns scores into ranked pairs with probabilities."""

import math
from collections.abc import Iterator
from functools import reduce
from numbers import Real
from typing import NamedTuple

import torch
from torch import Tensor

from scen.errors import ScenError
from scen.evaluation.shortlist import PAIRS_PER_BLOCK, Scorer, Shortlist, shortlist


def check_share(name: str, share: float | None) -> None:
    if share is not None and not (isinstance(share, Real) and 0 <= float(share) <= 1):
        raise ScenError(f"{name} is a share from 0 to 1, such as 0.9 for 90%, and it is {share!r}.")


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
            for block, bias in self._blocks()
        )
        return reduce(torch.logaddexp, parts)

    def word_probabilities(self, scorer: Scorer, states: int, objects: int) -> tuple[Tensor, Tensor]:
        """Of each state [N, S] and each object [N, O]: the sums over the candidates that have it."""
        total = self.log_partition(scorer).float()
        sums = total.new_zeros(states + objects, len(total))
        for block, bias in self._blocks():
            done = 0
            for scores in scorer(block):
                images = slice(done, done := done + scores.shape[1])
                shares = ((scores + bias) / self.temperature - total[images]).exp()
                for words in (block // objects, states + block % objects):
                    sums[:, images].index_add_(0, words, shares)
        return sums[:states].T.clamp(max=1), sums[states:].T.clamp(max=1)

    def _blocks(self) -> Iterator[tuple[Tensor, float]]:
        for pairs, bias in ((self.seen, 0.0), (self.unseen, self.bias)):
            yield from ((block, bias) for block in pairs.split(PAIRS_PER_BLOCK) if len(block))
