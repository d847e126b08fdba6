"""A model's scores, in the blocks that the evaluator takes."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from scen.errors import DivergedError, MismatchError
from scen.evaluation.shortlist import IMAGES_PER_BLOCK, Scorer
from scen.model.scen import Scen

_ROWS_AT_ONCE = 2048


@torch.no_grad()
def word_scores(model: Scen, features: Tensor) -> Tensor:  # [N, F] -> [N, S + O]
    if features.shape[1] != len(model.mean):
        raise MismatchError(
            f"The model takes features {len(model.mean)} wide, and these are {features.shape[1]} wide."
        )
    model.eval()
    scores = torch.cat([model(rows) for rows in features.split(_ROWS_AT_ONCE)])
    if not scores.isfinite().all():
        raise DivergedError(
            "The model's scores are not finite. Lower train.learning_rate, and check the features."
        )
    return scores


def pair_scorer(words: Tensor, objects: int) -> Scorer:  # [N, S + O]
    states = words.shape[1] - objects
    tables = [rows.T.contiguous() for rows in words.split(IMAGES_PER_BLOCK)]

    def scorer(pairs: Tensor) -> Iterator[Tensor]:
        both = torch.stack([pairs // objects, states + pairs % objects], dim=1)
        return (embedding_bag(both, table, mode="sum") for table in tables)

    return scorer
