"""Choices on validation, which a few unseen pairs must not sway and a final model must be able to repeat."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from scen.methods.data import TrainingData, truth_of
from scen.methods.protocol import Method
from scen.methods.scoring import validation_figures


def choose(
    method: Method[Any],
    data: TrainingData,
    name: str,
    options: Sequence[float],
    score: Callable[[float], float],
    usual: float,
) -> float:
    """The option that scores best, in percent, if it is clearly better than the usual one.

    A final model has no validation of its own, and gets what its held-out run chose under this name.
    """
    if data.chosen is not None:
        best = data.chosen.get(name, usual)
    else:
        scores = {option: score(option) for option in dict.fromkeys([*options, usual])}
        best = max(scores, key=scores.__getitem__)
        if not is_clearly_better(scores[best], scores[usual], doubt(data)):
            best = usual
    method.chosen[name] = best
    return best


@torch.no_grad()
def choose_multiple(
    method: Method[Any],
    data: TrainingData,
    name: str,
    target: Tensor,
    options: Sequence[float],
    *,
    usual: float,
    encoded: Callable[[], Tensor],
    term: Tensor | float = 1,
) -> None:
    """Leave in `target` the multiple of `term` that validates best.

    `encoded` gives the encoding of validation's rows. It need redo only what `target` changes.
    """

    def apply(multiple: float) -> None:
        target.copy_(torch.as_tensor(multiple * term))

    def score(multiple: float) -> float:
        apply(multiple)
        return validation_figures(method, data, encoded())[1]

    apply(choose(method, data, name, options, score, usual))


def unseen_pair_count(data: TrainingData) -> int:
    truth = truth_of(data.val.pairs, data.vocabulary)
    return len(truth.pairs[~truth.is_seen].unique())


def doubt(data: TrainingData) -> float:
    """How far validation's unseen pairs may be unlike later ones: a half for one pair, and 1% for ten."""
    count = unseen_pair_count(data)
    return 1 / (count**2 + 1) if count else 0.0


def is_clearly_better(score: float, other: float, doubt: float) -> bool:
    """Whether it removes more than that share of the other's errors."""
    return score - other > doubt * (100 - other)
