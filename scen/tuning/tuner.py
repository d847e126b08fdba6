"""A frozen model and then its tuning, as one training."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from torch import Tensor

from scen.config import RunConfig, TrainedConfig
from scen.errors import ScenError
from scen.methods.data import TrainingData
from scen.methods.scoring import validate
from scen.training.loop import under
from scen.training.model import Trained
from scen.training.records import Epoch
from scen.training.trainer import Trainer
from scen.tuning.loop import Images, TuningLoop

logger = logging.getLogger(__name__)


class Tuner:
    """It is used as a `Trainer` is. The frozen epochs are those of the same config without tuning."""

    def __init__(self, data: TrainingData, config: TrainedConfig, seed: int, images: Images) -> None:
        self.data, self._config, self._images = data, config, images
        self._frozen = Trainer(data, config, seed)
        self.epoch_count = self._frozen.epoch_count + int(
            (data.chosen or {}).get(TuningLoop.choice, config.tune.epochs)
        )
        self.history: list[Epoch] = []

    def epochs(self) -> Iterator[Epoch]:
        yield from map(self._record, self._frozen.epochs())
        logger.info("Tuning the backbone")
        yield from map(self._record, self._tuning.epochs())

    @property
    def best_epoch(self) -> int:
        if not self._has_gained:
            return self._frozen.best_epoch
        return self._frozen.epoch_count + self._tuning.best_epoch

    def trained(self) -> Trained:
        """The frozen model, unless tuning has validated better."""
        if self._has_gained:
            logger.info("The tuned model is kept.")
            return self._tuning.trained()
        logger.info("Tuning did not validate better, so the frozen model is kept.")
        return self._frozen.trained()

    def state(self) -> dict[str, Tensor]:
        tuning = self._tuning.state() if self._is_tuning else {}
        return self._frozen.state() | {f"tuning.{name}": tensor for name, tensor in tuning.items()}

    def restore(self, tensors: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        count, self.history = self._frozen.epoch_count, list(history)
        self._frozen.restore(tensors, history[:count])
        if self._is_tuning:
            later = [epoch.model_copy(update={"epoch": epoch.epoch - count}) for epoch in history[count:]]
            self._tuning.restore(under("tuning.", tensors), later)

    def _record(self, epoch: Epoch) -> Epoch:
        self.history.append(epoch.model_copy(update={"epoch": len(self.history) + 1}))
        return self.history[-1]

    @cached_property
    def _tuning(self) -> TuningLoop:
        return TuningLoop(self._frozen, self._config, self._images)

    @property
    def _is_tuning(self) -> bool:
        return len(self.history) > self._frozen.epoch_count

    @property
    def _has_gained(self) -> bool:
        if not self._is_tuning or self.data.chosen is not None:
            return self._is_tuning
        tuning = self._tuning
        return tuning.history[tuning.best_epoch - 1].val_score > validate(tuning.frozen.method, tuning.data)


Training = Trainer | Tuner


def start_training(data: TrainingData, config: RunConfig, seed: int, images: Images | None) -> Training:
    """A final model is tuned only if its held-out run gained by it."""
    gained = data.chosen is None or TuningLoop.choice in data.chosen
    if isinstance(config, TrainedConfig) and config.tune.enabled and gained:
        if not images:
            raise ScenError("Tuning needs images, and this dataset has only features.")
        return Tuner(data, config, seed, images)
    return Trainer(data, config, seed)
