"""What training is given. There is no place here for the test split."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from scen.evaluation.curve import Truth
from scen.pairs import Vocabulary


class Rows(NamedTuple):
    features: Tensor  # [N, F]
    pairs: Tensor  # [N]


class TrainingData(NamedTuple):
    vocabulary: Vocabulary
    train: Rows
    val: Rows
    val_pairs: tuple[int, ...]  # Validation's closed world, with the seen pairs. The step never reads it.
    allowed: tuple[int, ...] | None = None  # The user's own open world.
    text: Tensor | None = None  # [S + O, T] names, in the space of the last T features.


def truth_of(pairs: Tensor, vocabulary: Vocabulary) -> Truth:
    return Truth(pairs, torch.isin(pairs, pair_ids(vocabulary.seen, pairs.device)))


def pair_ids(pairs: Iterable[int], device: torch.device) -> Tensor:
    return torch.tensor(sorted(pairs), dtype=torch.int64, device=device)


def split_candidates(
    pairs: Iterable[int], vocabulary: Vocabulary, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Every seen pair, and the unseen ones among `pairs`."""
    return pair_ids(vocabulary.seen, device), pair_ids(set(pairs) - set(vocabulary.seen), device)
