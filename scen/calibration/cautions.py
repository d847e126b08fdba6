"""When a run's figures mean little or nothing, in words."""

import math
from collections.abc import Iterator

from scen.calibration.model import CalibratedModel
from scen.methods.data import TrainingData, truth_of

FEW_IMAGES = 30  # An accuracy of 50% on this many is uncertain by 18 points either way.
FEW_PAIRS = 3


def cautions(model: CalibratedModel, data: TrainingData) -> tuple[str, ...]:
    return (*_at_chance(model, data), *_thin_validation(data))


def _at_chance(model: CalibratedModel, data: TrainingData) -> Iterator[str]:
    """The accuracy must beat always naming the commonest pair, by two standard errors."""
    truth, decision = data.val.pairs, model.decision("closed", data.val_pairs)
    named = (
        decision.shortlist(model.scorer(data.val.features, "closed"), 1).ranked(decision.bias, 1).pairs[:, 0]
    )
    accuracy = float((named == truth).double().mean())
    guessing = int(truth.unique(return_counts=True)[1].max()) / len(truth)
    if accuracy <= guessing + 2 * math.sqrt(guessing * (1 - guessing) / len(truth)):
        yield (
            f"Validation is at chance, or not clearly above it: {accuracy:.0%} of its {len(truth):,} images "
            f"are named rightly, and always naming the commonest pair would get {guessing:.0%}. "
            "Check that the labels belong to the images, train for longer, or add images."
        )


def _thin_validation(data: TrainingData) -> Iterator[str]:
    truth = truth_of(data.val.pairs, data.vocabulary)
    for kind, pairs in (("seen", truth.pairs[truth.is_seen]), ("unseen", truth.pairs[~truth.is_seen])):
        count = len(pairs.unique())
        if not count:
            yield f"Validation has no image of {kind} pairs, so the bias for unseen pairs is a guess."
        elif len(pairs) < FEW_IMAGES or count < FEW_PAIRS:
            yield (
                f"The bias between seen and unseen pairs rests on little: validation's {kind} pairs number "
                f"{count}, and their images {len(pairs):,}. Expect other figures on other images."
            )
