"""The bias and the temperature of one world."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from scen.evaluation.curve import Sweep, Truth
from scen.evaluation.decision import Decision
from scen.evaluation.shortlist import Scorer

CALIBRATION_SCORES = 50_000_000  # One temperature needs few images, so huge worlds use a sample.


def choose_decision(
    scorer_of: Callable[[Tensor], Scorer], truth: Truth, seen: Tensor, unseen: Tensor
) -> Decision:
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

    def negative_log_likelihood(log_temperature: float) -> float:
        tried = decision._replace(temperature=math.exp(log_temperature))
        return float((tried.log_partition(scorer) - true / tried.temperature).mean())

    return decision._replace(
        temperature=math.exp(_minimise(negative_log_likelihood, math.log(0.25), math.log(32)))
    )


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
