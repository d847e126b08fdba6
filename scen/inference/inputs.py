"""What Python callers give, checked."""

import difflib
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from scen.errors import ScenError
from scen.pairs import Vocabulary


def as_features(array: ArrayLike, name: str) -> Tensor:
    rows = (
        array.detach().float() if isinstance(array, Tensor) else torch.tensor(np.asarray(array, np.float32))
    )
    if rows.ndim != 2 or not rows.numel() or not rows.isfinite().all():
        raise ScenError(
            f"`{name}` must be finite numbers, a row for each image; its shape is {tuple(rows.shape)}."
        )
    return rows


def as_pairs(pairs: Iterable[tuple[str, str]], name: str) -> list[tuple[str, str]]:
    given = list(pairs)
    if not given or any(np.shape(pair) != (2,) for pair in given):
        raise ScenError(f'`{name}` must be (state, object) tuples, as in [("red", "car")].')
    return [(str(state), str(object_)) for state, object_ in given]


def known_pairs(vocabulary: Vocabulary, pairs: list[tuple[str, str]]) -> list[int]:
    for place, (kind, known) in enumerate((("state", vocabulary.states), ("object", vocabulary.objects))):
        if unknown := sorted({pair[place] for pair in pairs} - set(known)):
            nearest = ", ".join(difflib.get_close_matches(unknown[0], known, cutoff=0))
            raise ScenError(f"The model knows no {kind} '{unknown[0]}'. The nearest are: {nearest}.")
    return [pair for pair in vocabulary.ids(pairs) if pair is not None]
