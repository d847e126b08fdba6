"""A user's options, as what to name and what to accept."""

import logging
import math
from collections.abc import Collection
from typing import NamedTuple

from scen.calibration.acceptance import Curve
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
    if caution := unmet_precision(model, bias, precision, unseen_share):
        logger.warning("%s", caution)
    calibration = _calibration(model, bias, unseen_share)
    naming = judging = model.decision("open")._replace(bias=calibration.bias)
    if pairs is not None:
        seen, device = set(model.method.vocabulary.seen), model.feasible.device
        naming = naming._replace(
            seen=pair_ids(set(pairs) & seen, device), unseen=pair_ids(set(pairs) - seen, device)
        )
    least = _least_probability(_curve(model, calibration), precision) if precision else 0.0
    return Policy(naming, judging, least)


def unmet_precision(
    model: CalibratedModel, bias: float | None, precision: float | None, unseen_share: float | None
) -> str | None:
    """What to tell the user, if no answer can be accepted."""
    check_share("precision", precision)
    calibration = _calibration(model, bias, unseen_share)
    if not precision or (most := float(_curve(model, calibration).assured.max())) >= precision:
        return None
    assert model.acceptance
    return (
        f"A precision of {precision:g} cannot be met, so no answer is accepted. The most that this model's "
        f"{len(model.acceptance.familiar)} held-out images can vouch for is "
        f"{math.floor(100 * most) / 100:.2f}."
    )


def _calibration(model: CalibratedModel, bias: float | None, unseen_share: float | None) -> Calibration:
    check_share("unseen_share", unseen_share)
    if bias is not None and unseen_share is not None:
        raise ScenError("The share of unseen pairs sets the bias. Give one of the two.")
    calibration = model.calibration["open"]
    if unseen_share is not None:
        calibration = calibration.expecting(unseen_share)
    if bias is not None:
        calibration = calibration.model_copy(update={"bias": bias})
    return calibration


def _curve(model: CalibratedModel, calibration: Calibration) -> Curve:
    if not model.acceptance:
        raise ScenError(
            "This model is from an earlier release, and lacks the held-out answers that a precision needs. "
            "Make a final model of it with `scen refit`, or train again."
        )
    return model.acceptance.curve(calibration)


def _least_probability(curve: Curve, precision: float) -> float:
    enough = curve.probability[curve.assured >= precision]
    return float(enough[-1]) if len(enough) else math.inf
