"""A model's scores, in the blocks that the evaluator takes."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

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


def pair_scorer(
    words: Tensor,  # [N, S + O]
    objects: int,
    offsets: Tensor | None = None,  # [S * O], added to each pair's score
) -> Scorer:
    states = words.shape[1] - objects
    # A last row of ones lets one weighted sum add a pair's state, its object and its offset.
    tables = [pad(rows.T, (0, 0, 0, 1), value=1).contiguous() for rows in words.split(IMAGES_PER_BLOCK)]

    def scorer(pairs: Tensor) -> Iterator[Tensor]:
        rows = torch.stack(
            [pairs // objects, states + pairs % objects, torch.full_like(pairs, states + objects)], dim=1
        )
        weights = words.new_ones(rows.shape)
        weights[:, 2] = 0 if offsets is None else offsets[pairs]
        return (embedding_bag(rows, table, mode="sum", per_sample_weights=weights) for table in tables)

    return scorer
