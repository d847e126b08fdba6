"""The figures that the field publishes, and those of a model in use."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from scen.evaluation.curve import Sweep, Truth
from scen.evaluation.shortlist import Shortlist


class Metrics(NamedTuple):
    """Percent. None where the images at hand do not define a figure."""

    auc: float | None
    auc_exact: float | None
    hm: float | None
    seen: float | None
    unseen: float | None
    state: float
    object: float
    state_unseen_only: float
    object_unseen_only: float
    bias: float | None = None
    seen_deployed: float | None = None
    unseen_deployed: float | None = None
    hm_deployed: float | None = None
    accuracy_deployed: float | None = None


def defined(value: Tensor) -> float | None:
    number = float(value)
    return number if math.isfinite(number) else None


def measure(shortlist: Shortlist, truth: Truth, k: int, objects: int, bias: float | None = None) -> Metrics:
    """Top-k metrics. `objects` is their number; `bias` is the deployed one, chosen on other images."""
    sweep = Sweep(shortlist, truth, k)
    curve = sweep.standard()
    true = truth.pairs[:, None]

    def parts(at: float) -> tuple[float, float]:
        pairs = shortlist.ranked(at, k).pairs
        real = pairs >= 0
        return _share(real & (pairs // objects == true // objects)), _share(
            real & (pairs % objects == true % objects)
        )

    metrics = Metrics(
        defined(curve.area),
        defined(sweep.exact().area),
        defined(curve.hm.max()),
        defined(curve.seen.max()),
        defined(curve.unseen.max()),
        *parts(0.0),
        *parts(torch.inf),
    )
    if bias is None:
        return metrics
    point = sweep.at(torch.tensor([bias], dtype=torch.float64))
    return metrics._replace(
        bias=bias,
        seen_deployed=defined(point.seen),
        unseen_deployed=defined(point.unseen),
        hm_deployed=defined(point.hm),
        accuracy_deployed=_share(shortlist.ranked(bias, k).pairs == true),
    )


def validation_score(shortlist: Shortlist, truth: Truth) -> float:
    """What choices on validation maximise: top-1 AUC, or accuracy if seen or unseen images are lacking."""
    auc = defined(Sweep(shortlist, truth, 1).standard().area)
    return _share(shortlist.ranked(0.0, 1).pairs == truth.pairs[:, None]) if auc is None else auc


def _share(hits: Tensor) -> float:
    return 100 * float(hits.any(dim=1).double().mean())
