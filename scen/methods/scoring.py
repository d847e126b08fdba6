"""A method's scores, in the blocks that the evaluator takes."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from scen.errors import DivergedError, MismatchError, ScenError
from scen.evaluation.curve import Sweep
from scen.evaluation.metrics import defined, validation_score
from scen.evaluation.shortlist import IMAGES_PER_BLOCK, Scorer, shortlist
from scen.methods.data import TrainingData, split_candidates, truth_of
from scen.methods.protocol import Method

ROWS_AT_ONCE = 2048


@torch.no_grad()
def encode(method: Method[Any], features: Tensor, prepared: Tensor | None = None) -> Tensor:
    """`prepared` is what the method's `prepare_rows` gave for these features."""
    if features.shape[1] != method.shape.features:
        raise MismatchError(
            f"The model takes features {method.shape.features} wide, and these are {features.shape[1]} wide."
        )
    method.eval()
    blocks = features.split(ROWS_AT_ONCE)
    if prepared is None:
        encoded = torch.cat([*map(method.encode, blocks)])
    else:
        encoded = torch.cat([*map(method.encode_prepared, blocks, prepared.split(ROWS_AT_ONCE), strict=True)])
    if not (encoded.isfinite().all() and method.score(encoded[:1], method.seen).isfinite().all()):
        raise DivergedError(
            "The model's scores are not finite. Lower train.learning_rate, and check the features."
        )
    return encoded


def pair_scorer(method: Method[Any], encoded: Tensor, offsets: Tensor | None = None) -> Scorer:
    """`offsets` [S * O] is added to each pair's score."""

    @torch.no_grad()
    def scorer(pairs: Tensor) -> Iterator[Tensor]:
        added = offsets[pairs, None] if offsets is not None and offsets.any() else None
        for rows in encoded.split(IMAGES_PER_BLOCK):
            scores = method.score(rows, pairs)
            if scores.shape != (len(rows), len(pairs)):
                raise ScenError(
                    f"{type(method).__name__}.score gave {tuple(scores.shape)} for {len(rows)} images and "
                    f"{len(pairs)} pairs. It must give a row for each image and a column for each pair."
                )
            yield scores.T.contiguous() if added is None else scores.T.contiguous() + added

    return scorer


def validation_figures(
    method: Method[Any], data: TrainingData, encoded: Tensor | None = None
) -> tuple[float | None, float]:
    """The closed world's AUC, if it has one, and what `validate` gives. `encoded` saves encoding the rows."""
    encoded = encode(method, data.val.features) if encoded is None else encoded
    candidates = split_candidates(data.val_pairs, data.vocabulary, data.val.pairs.device)
    best = shortlist(pair_scorer(method, encoded), *candidates, 1)
    truth = truth_of(data.val.pairs, data.vocabulary)
    return defined(Sweep(best, truth, 1).standard().area), validation_score(best, truth)


def validate(method: Method[Any], data: TrainingData) -> float:
    """The figure that a method's own choices should maximise."""
    return validation_figures(method, data)[1]


def add_word_scores(
    words: Tensor,  # [N, S + O]
    pairs: Tensor,  # [P]
    objects: int,
) -> Tensor:  # [N, P]
    """Each pair's state's score plus its object's. One fused gather, laid out as the evaluator reads it."""
    rows = torch.stack([pairs // objects, words.shape[1] - objects + pairs % objects], dim=1)
    return embedding_bag(rows, words.T.contiguous(), mode="sum").T
