"""Training a method on stored features."""

import time
from functools import partial

import torch

from scen.acceleration import accelerate
from scen.config import RunConfig, TrainedConfig
from scen.methods.catalog import method_class
from scen.methods.checks import require_same_scores
from scen.methods.data import TrainingData
from scen.methods.scoring import validation_figures
from scen.training.loop import Loop, seeded
from scen.training.model import Model, Trained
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
        step = None
        if isinstance(config, TrainedConfig):
            features_of = partial(torch.index_select, data.train.features, 0)
            step = Step(live, data.train.pairs, features_of, config.train)
        super().__init__(data, live, scored, step, seed)
        self._start_seconds = 0 if step else time.perf_counter() - started

    def trained(self) -> Trained:
        """The best epoch's model, with its last choices made."""
        method = self.best.method
        method.chosen = self.live.method.chosen | {self.choice: self.best_epoch}
        method.finish(self.data)
        return Trained(method, self.data, {})

    def _validate(self) -> tuple[float | None, float]:
        return validation_figures(self.scored.method, self.data)
