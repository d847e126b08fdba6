"""Training a method on stored features."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

from torch import Tensor

from scen.acceleration import accelerate
from scen.config import RunConfig, TrainedConfig
from scen.methods.catalog import method_class
from scen.methods.checks import require_same_scores
from scen.methods.data import TrainingData
from scen.methods.scoring import encode, validation_figures
from scen.training.loop import Loop, seeded
from scen.training.model import Model, Trained
from scen.training.records import Epoch
from scen.training.step import Step


class Trainer(Loop):
    """A method without a `train` branch fits as it starts, and has one epoch with no steps."""

    def __init__(self, data: TrainingData, config: RunConfig, seed: int) -> None:
        started, device = time.perf_counter(), data.train.pairs.device

        def build() -> Model:
            return Model(method_class(config.method)(config, data.vocabulary, data.shape)).to(device)

        with seeded(device, seed, 0):
            live = build()
            live.method.start(data)
            scored = build()  # It lacks the networks that only training needs.
        for model in (live, scored):
            accelerate(model.to(device))
        scored.load_state_dict(live.state_dict(), strict=False)
        require_same_scores(live.method, scored.method, data.val.features)
        step = self._prepared = None
        if isinstance(config, TrainedConfig):
            prepared, self._prepared = map(live.method.prepare_rows, (data.train.features, data.val.features))
            features_of = partial(_rows_of, data.train.features if prepared is None else prepared)
            step = Step(live, data.train.pairs, features_of, config.train, is_prepared=prepared is not None)
        super().__init__(data, live, scored, step, seed)
        self._start_seconds = 0 if step else time.perf_counter() - started
        self._finished_after: int | None = None  # This many epochs.

    def trained(self) -> Trained:
        """The best epoch's model, with its last choices made."""
        method = self.best.method
        if self._finished_after != len(self.history):
            method.chosen = self.live.method.chosen | {self.choice: self.best_epoch}
            method.finish(self.data)
            self._finished_after = len(self.history)
        return Trained(method, self.data, {})

    def restore(self, tensors: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        super().restore(tensors, history)
        self._finished_after = None

    def _validate(self) -> tuple[float | None, float]:
        method = self.scored.method
        return validation_figures(method, self.data, encode(method, self.data.val.features, self._prepared))


def _rows_of(features: Tensor, rows: Tensor) -> Tensor:
    return features.index_select(0, rows).float()
