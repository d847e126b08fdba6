"""Seen and unseen accuracy as functions of the bias that is added to unseen pairs."""

from typing import NamedTuple

import torch
from torch import Tensor

from scen.evaluation.shortlist import Shortlist

_HUGE = torch.finfo(torch.float64).max


class Truth(NamedTuple):
    pairs: Tensor  # [N]
    is_seen: Tensor  # [N]


class Curve(NamedTuple):
    """Accuracies are percent, and NaN for a kind of image that does not occur."""

    bias: Tensor
    seen: Tensor
    unseen: Tensor

    @property
    def hm(self) -> Tensor:
        return 2 * self.seen * self.unseen / (self.seen + self.unseen).clamp(min=1e-300)

    @property
    def area(self) -> Tensor:
        return torch.trapezoid(self.seen, self.unseen) / 100 + 0 * self.hm[0]  # NaN even for one point.


class Sweep:
    """Each image turns right or wrong at one bias, so those thresholds are the whole curve.

    Nothing here has a unit, so the results do not depend on the scale of the scores.
    """

    def __init__(self, shortlist: Shortlist, truth: Truth, k: int) -> None:
        seen, unseen, is_seen = shortlist.seen.first(k), shortlist.unseen.first(k), truth.is_seen[:, None]
        found, rank = (torch.where(is_seen, seen.pairs, unseen.pairs) == truth.pairs[:, None]).max(dim=1)
        score = torch.where(is_seen, seen.scores, unseen.scores).gather(1, rank[:, None])[:, 0]
        # With r better pairs of its own kind, the true pair must beat the (k - r)-th best of the other kind.
        rival = torch.where(is_seen, unseen.scores, seen.scores).gather(1, k - 1 - rank[:, None])[:, 0]
        lead = torch.where(found, score - rival, -torch.inf)
        # An image of a seen pair is right up to its turning bias, and one of an unseen pair above it.
        self.turning_biases = torch.where(truth.is_seen, lead, -lead)
        self._right_up_to = self.turning_biases[truth.is_seen].sort().values
        self._right_above = self.turning_biases[~truth.is_seen].sort().values
        self._gaps = (seen.scores[:, -1] - score)[found & ~truth.is_seen].sort().values

    def at(self, bias: Tensor) -> Curve:
        """A tie goes to the seen pair, so the point at a threshold is the point just below it."""
        finite = bias.to(self._gaps).clamp(-_HUGE, _HUGE)
        seen = len(self._right_up_to) - torch.searchsorted(self._right_up_to, finite)
        unseen = torch.searchsorted(self._right_above, finite)
        return Curve(
            bias, 100 * seen.double() / len(self._right_up_to), 100 * unseen.double() / len(self._right_above)
        )

    def standard(self) -> Curve:
        """The field's curve: about twenty of the gaps, then infinity."""
        gaps = self._gaps[:: max(len(self._gaps) // 20, 1)]
        if not len(gaps):  # No unseen image is ever right, yet the best seen accuracy is still defined.
            gaps = gaps.new_tensor([-torch.inf])
        return self.at(torch.cat([gaps, gaps.new_tensor([torch.inf])]))

    def exact(self) -> Curve:
        """One point for each interval between thresholds, named by its upper end."""
        thresholds = torch.cat([self._right_up_to, self._right_above]).unique()
        return self.at(torch.cat([thresholds[thresholds.isfinite()], thresholds.new_tensor([torch.inf])]))

    def best_bias(self) -> float:
        """The middle of the interval with the best harmonic mean, or 0 if no bias serves both kinds."""
        curve = self.exact()
        best = int(curve.hm.nan_to_num().argmax())
        if best in (0, len(curve.bias) - 1):
            return 0.0
        return float(curve.bias[best - 1 : best + 1].mean())
