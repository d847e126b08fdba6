"""All that the loop, calibration, evaluation, search and export know of a method."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from scen.config import RunConfig, TrainedConfig
from scen.methods.data import Batch, TrainingData
from scen.methods.shape import Shape
from scen.pairs import Vocabulary


class Method[C: RunConfig](nn.Module, ABC):
    """The parameters and buffers that `__init__` makes are the model: they are stored, and they predict."""

    Config: ClassVar[type[RunConfig]] = TrainedConfig
    plausibility = True  # Whether the open world may favour the pairs that the seen ones make likely.
    seen: Tensor  # The ids of the seen pairs, sorted.

    def __init__(self, config: C, vocabulary: Vocabulary, shape: Shape) -> None:
        super().__init__()
        self.config, self.vocabulary, self.shape = config, vocabulary, shape
        self.chosen: dict[str, float] = {}  # What `scen.choose` has settled, by name.
        self.register_buffer("seen", torch.tensor(vocabulary.seen), persistent=False)

    @abstractmethod
    def encode(self, features: Tensor) -> Tensor:  # [N, F] -> [N, ...]
        """Whatever `score` needs to know of each image."""

    @abstractmethod
    def score(self, encoded: Tensor, pairs: Tensor) -> Tensor:  # [N, ...], [P] -> [N, P]
        """Logits of any pairs. A pair's score must not depend on which others are asked for."""

    def start(self, data: TrainingData) -> None:
        """Called before training. Networks that are added here are trained, but not stored."""

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named scalars, which `history` shows. Needed if the config has a `train` branch."""
        raise NotImplementedError(f"{type(self).__name__} has a train branch in its config, but no losses().")

    def parameters_by_loss(self) -> dict[str, list[nn.Parameter]]:
        """The parameters that another loss trains, with an optimiser of its own. `total` trains the rest."""
        return {}

    def finish(self, data: TrainingData) -> None:
        """Called on the best epoch's model, for any choice that is left to make on validation."""

    def word_embeddings(self) -> Tensor | None:  # [S + O, D]
        """Without a text tower, these tell which unseen pairs are feasible. With None, all are."""
        return None

    def prepare_rows(self, features: Tensor) -> Tensor | None:  # [N, F] -> [N, ...]
        """What a built-in method makes of stored rows before they meet any weight that learns.

        It is asked for once, after `start`. Batches then hold these rows in place of the features.
        """
        return None

    def encode_prepared(self, features: Tensor, prepared: Tensor) -> Tensor:
        """`encode`, for rows that `prepare_rows` has prepared."""
        return self.encode(features)

    def words_of(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """The state and the object of each pair id."""
        return pairs // len(self.vocabulary.objects), pairs % len(self.vocabulary.objects)

    def output_of(self, features: Tensor) -> Tensor:  # [N, F] -> [N, T]
        """The backbone's own output, without the pooled inner layers."""
        return features[:, -self.shape.output :]
