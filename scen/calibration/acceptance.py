"""Which answers to trust: those about a familiar kind of image, that are probable enough."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scen.calibration.records import Calibration, CoveragePoint
from scen.evaluation.curve import Truth
from scen.evaluation.decision import Decision
from scen.evaluation.shortlist import Scorer

MOST_IMAGES = 16_384  # Of training's and of the held-out ones, a model keeps a sample of at most this many.
TURNED_AWAY = 0.05  # The share of held-out images that count as unfamiliar.
_POINTS = 100
_Z = 1.28  # The bound holds nine times in ten.


class Curve(NamedTuple):
    """An entry for each threshold of probability, from the highest."""

    probability: Tensor
    precision: Tensor
    assured: Tensor  # The precision's lower bound, so that a few lucky images promise nothing.
    coverage: Tensor


class Acceptance(NamedTuple):
    """What N held-out images showed. A last axis of 2 is for the seen pairs, then the unseen ones.

    It holds no bias, so it serves any share of unseen pairs.
    """

    references: Tensor  # [M, T], the backbone's output for training images, at unit length.
    least_cosine: Tensor  # An image that is this near to none of them shows something else.
    best: Tensor  # [N, 2], the logit of the best pair of each kind.
    totals: Tensor  # [N, 2], the log of the sum over that kind.
    right: Tensor  # [N, 2], whether that best pair is the true one.
    weights: Tensor  # [N, 2], each image's share of its own kind, and 0 of the other.
    familiar: Tensor  # [N]
    # The share of images in use that show a pair too rare to have been labelled. Held-out pairs are far
    # commoner and easier, so they vouch for none of these, which count as wrong.
    rare_share: Tensor

    def is_familiar(self, outputs: Tensor) -> Tensor:  # [B, T] -> [B]
        return _nearest(outputs, self.references) >= self.least_cosine

    def curve(self, calibration: Calibration) -> Curve:
        """The images are weighted to the share of unseen pairs that is expected."""
        bias = self.best.new_tensor([0, calibration.bias / calibration.temperature])
        best, kind = (self.best + bias).max(dim=1, keepdim=True)
        probability = (best[:, 0] - (self.totals + bias).logsumexp(dim=1)).exp()
        share = min(max(calibration.unseen_share, 1e-9), 1 - 1e-9)  # The images may be of one kind only.
        weights = self.weights @ self.weights.new_tensor([1 - share, share])
        vouched = self.weights @ self.weights.new_tensor([1 - share, max(share - float(self.rare_share), 0)])
        right = vouched * self.right.gather(1, kind)[:, 0] / weights.sum()

        order = probability.argsort(descending=True, stable=True)
        order = order[self.familiar[order]]
        weights, probability = weights[order] / weights.sum(), probability[order]
        coverage = weights.cumsum(0)
        precision = right[order].cumsum(0) / coverage
        count = coverage.square() / weights.square().cumsum(0)  # As many images of equal weight.
        assured = _wilson_bound(precision, count)
        ends = probability != torch.cat([probability[1:], probability.new_tensor([-1])])  # Ties go together.
        return Curve(probability[ends], precision[ends], assured[ends], coverage[ends])

    def points(self, calibration: Calibration) -> tuple[CoveragePoint, ...]:
        probability, precision, _, coverage = self.curve(calibration)
        places = torch.linspace(0, len(coverage) - 1, _POINTS).round().long().unique().tolist()
        return tuple(
            CoveragePoint(
                probability=float(probability[at]),
                precision=float(precision[at]),
                coverage=float(coverage[at]),
            )
            for at in places
        )


def measure_acceptance(
    references: Tensor, outputs: Tensor, scorer: Scorer, decision: Decision, truth: Truth
) -> Acceptance:
    """`outputs`, `scorer` and `truth` are of the held-out images."""
    shortlist = decision.shortlist(scorer, 1)
    best = torch.cat([kind.scores for kind in shortlist], dim=1) / decision.temperature
    totals = [
        decision._replace(seen=pairs, unseen=pairs[:0]).log_partition(scorer) if len(pairs) else best[:, 1]
        for pairs in (decision.seen, decision.unseen)
    ]
    right = torch.cat([kind.pairs for kind in shortlist], dim=1) == truth.pairs[:, None]
    weights = normalize(torch.stack([truth.is_seen, ~truth.is_seen], dim=1).double(), p=1, dim=0)
    cosines = _nearest(outputs, references)
    least = cosines.quantile(TURNED_AWAY, interpolation="lower")
    return Acceptance(
        references,
        least,
        best,
        torch.stack(totals, dim=1),
        right,
        weights,
        cosines >= least,
        least.new_zeros(()),
    )


def _wilson_bound(share: Tensor, count: Tensor) -> Tensor:
    prior = _Z**2 / count
    error = (prior * share * (1 - share) + prior**2 / 4).clamp(min=0).sqrt()
    return (share + prior / 2 - error) / (1 + prior)


def _nearest(outputs: Tensor, references: Tensor) -> Tensor:
    return torch.cat([(rows @ references.T).amax(dim=1) for rows in normalize(outputs, dim=1).split(256)])
