"""What a method is given. There is no place here for the test split."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from scen.evaluation.curve import Truth
from scen.methods.shape import Shape
from scen.pairs import Vocabulary


class Examples(NamedTuple):
    features: Tensor  # [N, F]. A built-in method's training rows may be in half precision.
    pairs: Tensor  # [N]


class TrainingData(NamedTuple):
    vocabulary: Vocabulary
    train: Examples
    val: Examples
    val_pairs: tuple[int, ...]  # Validation's closed world, with the seen pairs. No loss may read it.
    allowed: tuple[int, ...] | None = None  # The user's own open world.
    output_width: int | None = None  # By default all the features are the backbone's output.
    embed_text: Callable[[tuple[str, ...]], Tensor] | None = None  # Unit-length rows [len, T].
    # For a final model, which trains on `val` too: what validation chose for its held-out run.
    chosen: Mapping[str, float] | None = None

    @property
    def shape(self) -> Shape:
        width = self.train.features.shape[1]
        return Shape(features=width, output=self.output_width or width, has_text=self.embed_text is not None)


class Batch(NamedTuple):
    features: Tensor  # [B, F]. They carry gradients when the backbone is being trained.
    pairs: Tensor  # [B]
    states: Tensor  # [B]
    objects: Tensor  # [B]
    targets: Tensor  # [B], each pair's place among the seen pairs.
    rows: Tensor  # [B], each image's place among the training examples.
    features_of: Callable[[Tensor], Tensor]  # The features of any other training rows.
    is_prepared: bool = False  # Whether both give what the method's `prepare_rows` made of the features.


def truth_of(pairs: Tensor, vocabulary: Vocabulary) -> Truth:
    return Truth(pairs, torch.isin(pairs, pair_ids(vocabulary.seen, pairs.device)))


def pair_ids(pairs: Iterable[int], device: torch.device) -> Tensor:
    return torch.tensor(sorted(pairs), dtype=torch.int64, device=device)


def split_candidates(
    pairs: Iterable[int], vocabulary: Vocabulary, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Every seen pair, and the unseen ones among `pairs`."""
    return pair_ids(vocabulary.seen, device), pair_ids(set(pairs) - set(vocabulary.seen), device)
