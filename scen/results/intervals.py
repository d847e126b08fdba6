"""How far a gain in AUC could move with other seeds, other images and other pairs.

Axes: S seeds, N images, P pairs. The images of one pair succeed and fail together, so the pair is the unit
that is left out in turn (a jackknife). That covers the choice of its images too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Images(NamedTuple):
    pairs: NDArray[np.int64]  # [N], any number that tells pairs apart.
    is_seen: NDArray[np.bool_]  # [N]

    @property
    def fewest_pairs(self) -> int:
        """Of the seen or of the unseen ones. An AUC needs one of each, and an interval two."""
        return min(len(np.unique(self.pairs[kind])) for kind in (self.is_seen, ~self.is_seen))


class Seeds(NamedTuple):
    """The runs of one config."""

    aucs: Floats  # [S]
    turning_biases: Floats  # [S, N]


class _Variance(NamedTuple):
    value: float
    freedom: float  # Its degrees of freedom.


def exact_aucs(turning_biases: Floats, images: Images) -> Floats:  # [S, N] -> [S]
    aucs: Floats = _shares(turning_biases, images)[:, images.is_seen].mean(axis=1)
    return aucs


def margin(first: Seeds, second: Seeds, images: Images) -> float:
    """Half the width of a 95% interval for the difference between two configs' mean AUCs."""
    shifts = [_shifts(seeds.turning_biases, images) for seeds in (first, second)]
    parts = [
        _Variance(float(np.square(two.mean(axis=0) - one.mean(axis=0)).sum()), one.shape[1] - 1)
        for one, two in zip(*shifts, strict=True)
    ]
    parts += [
        _between_seeds(seeds.aucs, np.hstack(own))
        for seeds, own in zip((first, second), shifts, strict=True)
        if len(seeds.aucs) > 1
    ]
    if not (total := sum(part.value for part in parts)):
        return 0.0
    freedom = 1 / sum((part.value / total) ** 2 / part.freedom for part in parts)  # Welch-Satterthwaite.
    return _student_t(freedom) * float(np.sqrt(total))


def _shares(turning_biases: Floats, images: Images) -> Floats:  # [S, N] -> [S, N]
    """The percent of the other kind's images with which an image can be right at one bias.

    The mean over either kind, seen or unseen, is the exact AUC.
    """
    shares = np.empty_like(turning_biases)
    for share, biases in zip(shares, turning_biases, strict=True):
        seen, unseen = biases[images.is_seen], biases[~images.is_seen]
        share[images.is_seen] = np.searchsorted(np.sort(unseen), seen) / len(unseen)
        share[~images.is_seen] = 1 - np.searchsorted(np.sort(seen), unseen, side="right") / len(seen)
    return 100 * shares


def _shifts(turning_biases: Floats, images: Images) -> list[Floats]:  # [S, N] -> [S, P] for each kind
    """How the AUC moves without each seen and each unseen pair, scaled so that squares sum to a variance."""
    shares, shifts = _shares(turning_biases, images), []
    for kind in (images.is_seen, ~images.is_seen):
        _, pairs, counts = np.unique(images.pairs[kind], return_inverse=True, return_counts=True)
        sums = np.array([np.bincount(pairs, share) for share in shares[:, kind]])
        without = (sums.sum(axis=1, keepdims=True) - sums) / (counts.sum() - counts)
        shifts.append((without - without.mean(axis=1, keepdims=True)) * np.sqrt(1 - 1 / len(counts)))
    return shifts


def _between_seeds(aucs: Floats, shifts: Floats) -> _Variance:  # [S], [S, P]
    """A seed's luck with single pairs is in the pairs' variance already, so only the rest is added."""
    rest = aucs.var(ddof=1) - shifts.var(axis=0, ddof=1).sum()
    return _Variance(max(float(rest), 0) / len(aucs), len(aucs) - 1)


def _student_t(freedom: float) -> float:
    """The 97.5th percentile. With t = sqrt(freedom) tan(angle), the density is cos(angle) ^ (freedom - 1)."""
    angles = np.linspace(0, np.pi / 2, 10_001)
    mass = np.cumsum(np.cos((angles[:-1] + angles[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95, mass / mass[-1], angles[1:])))
