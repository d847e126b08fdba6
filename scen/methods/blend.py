"""A frozen model and its tuned copy, as one method."""

from typing import Any

import torch
from torch import Tensor

from scen.methods.choosing import choose
from scen.methods.data import TrainingData
from scen.methods.protocol import Method
from scen.methods.scoring import validate

SHARES = (0.25, 0.5, 0.75, 1)


class Blend(Method[Any]):
    """Its features are the tuned backbone's, then the frozen one's."""

    share: Tensor  # Of the tuned model in each score.

    def __init__(self, frozen: Method[Any], tuned: Method[Any]) -> None:
        shape = frozen.shape.model_copy(update={"features": 2 * frozen.shape.features})
        super().__init__(frozen.config, frozen.vocabulary, shape)
        self.frozen, self.tuned = frozen, tuned
        self.plausibility, self.chosen = frozen.plausibility, frozen.chosen | tuned.chosen
        self.register_buffer("share", torch.tensor(0.5))
        self.to(frozen.seen.device)

    def encode(self, features: Tensor) -> Tensor:
        tuned, frozen = features.chunk(2, dim=1)
        return torch.stack([self.frozen.encode(frozen), self.tuned.encode(tuned)], dim=1)

    def score(self, encoded: Tensor, pairs: Tensor) -> Tensor:
        frozen, tuned = self.frozen.score(encoded[:, 0], pairs), self.tuned.score(encoded[:, 1], pairs)
        return (1 - self.share) * frozen + self.share * tuned

    def finish(self, data: TrainingData) -> None:
        def with_share(share: float) -> float:
            self.share.fill_(share)
            return validate(self, data)

        self.share.fill_(choose(self, data, "tuned share", SHARES, with_share, usual=0.5))

    def word_embeddings(self) -> Tensor | None:
        return self.frozen.word_embeddings()
