"""A user's options, as what to name and what to accept."""

import logging
import math
from collections.abc import Collection
from typing import NamedTuple

from scen.calibration.model import CalibratedModel
from scen.calibration.records import Calibration
from scen.errors import ScenError
from scen.evaluation.decision import Decision, check_share
from scen.methods.data import pair_ids

logger = logging.getLogger(__name__)


class Policy(NamedTuple):
    naming: Decision
    judging: Decision  # Over all feasible pairs, as held-out images were. Fewer would inflate probabilities.
    least_probability: float


def make_policy(
    model: CalibratedModel,
    pairs: Collection[int] | None,
    bias: float | None,
    precision: float | None,
    unseen_share: float | None,
) -> Policy:
    """`pairs` may be named: by default, the seen and the feasible ones."""
    check_share("precision", precision)
    check_share("unseen_share", unseen_share)
    if bias is not None and unseen_share is not None:
        raise ScenError("The share of unseen pairs sets the bias. Give one of the two.")
    calibration = model.calibration["open"]
    if unseen_share is not None:
        calibration = calibration.expecting(unseen_share)
    if bias is not None:
        calibration = calibration.model_copy(update={"bias": bias})
    naming = judging = model.decision("open")._replace(bias=calibration.bias)
    if pairs is not None:
        seen, device = set(model.method.vocabulary.seen), model.feasible.device
        naming = naming._replace(
            seen=pair_ids(set(pairs) & seen, device), unseen=pair_ids(set(pairs) - seen, device)
        )
    return Policy(naming, judging, _least_probability(model, calibration, precision) if precision else 0.0)


def _least_probability(model: CalibratedModel, calibration: Calibration, precision: float) -> float:
    if not model.acceptance:
        raise ScenError(
            "This model is from an earlier release, and lacks the held-out answers that a precision needs. "
            "Make a final model of it with `scen refit`, or train again."
        )
    curve = model.acceptance.curve(calibration)
    if len(enough := curve.probability[curve.assured >= precision]):
        return float(enough[-1])
    logger.warning(
        "A precision of %g cannot be met, so no answer is accepted. The most that this model's %d held-out "
        "images can vouch for is %.2f.",
        precision,
        len(model.acceptance.familiar),
        math.floor(100 * float(curve.assured.max())) / 100,
    )
    return math.inf
