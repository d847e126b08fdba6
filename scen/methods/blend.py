"""A frozen model, beside a copy of it and a linear head that a backbone is tuned for."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from scen.methods.choosing import choose_multiple
from scen.methods.data import Batch, TrainingData
from scen.methods.protocol import Method
from scen.methods.regressions import Regressions
from scen.methods.scen.losses import joint_loss
from scen.methods.scoring import add_word_scores, encode
from scen.methods.standardiser import signed_root

SHARES = (0, 0.25, 0.5, 0.75, 1)
HEAD_WEIGHTS = (0, 0.25, 0.5, 1, 2)
HEAD_PENALTY = 0.1


class Blend(Method[Any]):
    """It scores the tuned backbone's features beside the frozen one's. A batch has only the former.

    The copy has learnt its training images by heart, so it asks little of the backbone. The head is solved
    before tuning and then stays, so the backbone must make features in which states and objects add up.
    """

    share: Tensor  # Of the copy, against the frozen model.
    head_weight: Tensor

    def __init__(self, frozen: Method[Any], tuned: Method[Any]) -> None:
        vocabulary, width = frozen.vocabulary, frozen.shape.features
        super().__init__(frozen.config, vocabulary, frozen.shape.model_copy(update={"features": 2 * width}))
        self.frozen, self.tuned = frozen.requires_grad_(False), tuned
        self.plausibility, self.chosen = frozen.plausibility, dict(frozen.chosen)
        self._counts = [len(vocabulary.states), len(vocabulary.objects)]
        self.head = nn.Linear(width, sum(self._counts)).requires_grad_(False)
        self.register_buffer("share", torch.tensor(0.5))
        self.register_buffer("head_weight", torch.tensor(0.5))
        self.to(frozen.seen.device)

    def encode(self, features: Tensor) -> Tensor:
        moved, still = features.chunk(2, dim=1)
        both = torch.stack([self.frozen.encode(still), self.tuned.encode(moved)], dim=1)
        self._encoded_shape = both.shape[1:]
        return torch.cat([both.flatten(1), self.head(signed_root(moved))], dim=1)

    def score(self, encoded: Tensor, pairs: Tensor) -> Tensor:
        both, words = encoded[:, : -sum(self._counts)], encoded[:, -sum(self._counts) :]
        frozen, tuned = both.unflatten(1, self._encoded_shape).unbind(1)
        blended = (1 - self.share) * self.frozen.score(frozen, pairs) + self.share * self.tuned.score(
            tuned, pairs
        )
        return blended + self.head_weight * add_word_scores(words, pairs, self._counts[1])

    def solve_head(self, features: Tensor, pairs: Tensor) -> None:
        """On what the backbone gives for some training images, before it is tuned."""
        targets = torch.searchsorted(self.seen, pairs)
        loss = partial(joint_loss, seen=self.seen, targets=targets, smoothing=0)
        self.head.load_state_dict(Regressions(signed_root(features), self._counts, loss).solve(HEAD_PENALTY))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        losses = self.tuned.losses(batch)
        states, objects = self.head(signed_root(batch.features)).split(self._counts, dim=1)
        head = joint_loss(states, objects, self.seen, batch.targets, smoothing=0)
        return losses | {"total": losses["total"] + head, "linear_head": head}

    def parameters_by_loss(self) -> dict[str, list[nn.Parameter]]:
        return self.tuned.parameters_by_loss()

    def finish(self, data: TrainingData) -> None:
        self.share.fill_(0.5)
        encoded = encode(self, data.val.features)  # Both weights apply only as pairs are scored.
        weigh = partial(choose_multiple, self, data, usual=0.5, encoded=lambda: encoded)
        weigh("tuned head", self.head_weight, HEAD_WEIGHTS)
        weigh("tuned share", self.share, SHARES)

    def word_embeddings(self) -> Tensor | None:
        return self.frozen.word_embeddings()
