"""The standard metrics of anybody's score matrix."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scen.errors import ScenError
from scen.evaluation.curve import Truth
from scen.evaluation.decision import check_ranking
from scen.evaluation.metrics import Metrics, measure
from scen.evaluation.shortlist import IMAGES_PER_BLOCK, shortlist


def score(
    scores: ArrayLike,
    pairs: ArrayLike,
    truth: ArrayLike,
    seen: ArrayLike,
    *,
    topk: int = 1,
    bias: float | None = None,
) -> Metrics:
    """Evaluate `scores` [N, P], in which every column is a candidate and -inf rules one out.

    `pairs` [P, 2] names each column's state and object, `truth` [N] is each image's column, and `seen` [P]
    marks the training pairs. With a `bias` that was chosen on other images, the deployed figures are added.
    """
    matrix, names, columns, is_seen = map(_as_array, (scores, pairs, truth, seen))
    _check(matrix, names, columns, is_seen)
    check_ranking(topk, bias)
    states, objects = (np.unique(part, return_inverse=True)[1] for part in names.T)
    object_count = int(objects.max()) + 1
    ids = torch.from_numpy(states * object_count + objects)
    if len(ids.unique()) < len(ids):
        raise ScenError("`pairs` names the same pair twice. Give each pair one column.")
    sorted_ids, order = ids.sort()
    table = torch.as_tensor(np.require(matrix, np.result_type(matrix.dtype, np.float32), ("C", "W")))
    if len(bad := (~(table.amax(dim=1) < torch.inf)).nonzero()):
        raise ScenError(f"Row {int(bad[0])} of `scores` holds NaN or +inf. Use -inf to rule a candidate out.")

    def scorer(candidates: Tensor) -> Iterator[Tensor]:
        chosen = order[torch.searchsorted(sorted_ids, candidates)]
        return (rows.gather(1, chosen.expand(len(rows), -1)).T for rows in table.split(4 * IMAGES_PER_BLOCK))

    mask, rows = torch.from_numpy(is_seen.astype(bool)), torch.from_numpy(columns.astype(np.int64))
    best = shortlist(scorer, ids[mask], ids[~mask], min(topk, len(ids)))
    return measure(best, Truth(ids[rows], mask[rows]), min(topk, len(ids)), object_count, bias)


def _as_array(values: ArrayLike) -> np.ndarray:
    """A tensor may be on any device, carry gradients, or have a precision that NumPy lacks."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def _check(scores: np.ndarray, pairs: np.ndarray, truth: np.ndarray, seen: np.ndarray) -> None:
    if scores.ndim != 2 or not scores.size or scores.dtype.kind not in "fiu":
        raise ScenError(f"`scores` must be numbers, images by pairs; it is {scores.dtype} {scores.shape}.")
    images, count = scores.shape
    for name, array, shape in (
        ("pairs", pairs, (count, 2)),
        ("truth", truth, (images,)),
        ("seen", seen, (count,)),
    ):
        if array.shape != shape:
            raise ScenError(f"`{name}` has shape {array.shape}; scores of {scores.shape} need {shape}.")
    if truth.dtype.kind not in "iu" or truth.min() < 0 or truth.max() >= count:
        raise ScenError(f"`truth` must hold each image's column, a whole number from 0 to {count - 1}.")
    if not np.isin(seen, (0, 1)).all():
        raise ScenError("`seen` must hold true or false for each pair.")
