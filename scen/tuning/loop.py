"""The epochs that train a copy of a finished model together with its backbone."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from scen.acceleration import accelerate
from scen.config import TrainedConfig, TuneConfig
from scen.features.extractor import Extractor, unpacked
from scen.features.photo_size import typical_side
from scen.methods.blend import Blend
from scen.methods.scoring import validation_figures
from scen.methods.standardiser import sample
from scen.store.store import Store
from scen.training.loop import Loop
from scen.training.model import Model, Trained
from scen.training.precision import bfloat16
from scen.training.step import Step
from scen.training.trainer import Trainer
from scen.tuning.backbones import Tuned, with_tuned_features
from scen.tuning.images import DecodedImages, shifted

HEAD_RATE = 0.1  # Of train.learning_rate, as the method is trained already and batches are small.
_ROWS_FOR_HEAD = 16_384
_STRIDE = 32


class Images(NamedTuple):
    """Where the images behind a `TrainingData`'s rows are."""

    store: Store
    extractor: Extractor
    train: Sequence[str]
    val: Sequence[str]


class TuningLoop(Loop):
    """Validation scores the blend of the frozen model and the tuned one."""

    choice = "tuned epoch"

    def __init__(self, frozen: Trainer, config: TrainedConfig, images: Images) -> None:
        data, tune, device = frozen.data, config.tune, frozen.data.train.pairs.device
        self.frozen, self._images = frozen.trained(), images
        backbone = _trainable(images, tune).to(device)
        self._averaged = copy.deepcopy(backbone)
        accelerate(backbone)
        averaged = copy.deepcopy(self.frozen.method)
        learner = copy.deepcopy(frozen.live.method)  # It has the networks that only training needs.
        learner.load_state_dict(self.frozen.method.state_dict(), strict=False)
        blend = Blend(self.frozen.method, learner)
        live = Model(blend, _moving(backbone))
        scored = Model(Blend(self.frozen.method, averaged), _moving(self._averaged))
        pixels = DecodedImages(images.store, images.extractor, images.train)
        rows = sample(torch.arange(len(images.train), device=device), _ROWS_FOR_HEAD)
        with torch.no_grad(), bfloat16(device):
            features = torch.cat([backbone(pixels[part]) for part in rows.split(tune.batch_size)])
        blend.solve_head(features, data.train.pairs[rows])
        scored.load_state_dict(live.state_dict(), strict=False)

        def features_of(rows: Tensor) -> Tensor:
            with bfloat16(device):
                features: Tensor = backbone(shifted(pixels[rows], tune.shift))
            return features

        schedule = tune.model_dump(include={"epochs", "min_steps", "batch_size"})
        schedule["learning_rate"] = HEAD_RATE * config.train.learning_rate
        has_batch_norms = any(isinstance(layer, nn.BatchNorm2d) for layer in backbone.modules())
        rate = tune.learning_rate or (1e-4 if has_batch_norms else 2e-5)
        step = Step(live, data.train.pairs, features_of, config.train.model_copy(update=schedule), rate)
        super().__init__(data, live, scored, step, frozen.seed)

    def trained(self) -> Trained:
        self.scored.load_state_dict(self.best.state_dict())
        trained = self._blend()
        trained.method.chosen[self.choice] = self.best_epoch
        return trained

    def _validate(self) -> tuple[float | None, float]:
        method, data, _ = self._blend()
        return validation_figures(method, data)

    def _blend(self) -> Trained:
        store, extractor, _, contents = self._images
        features = with_tuned_features(store, extractor, self._averaged, contents, self.data.val.features)
        data = self.data._replace(val=self.data.val._replace(features=features))
        method = self.scored.method
        method.finish(data)
        return Trained(method, data, self._averaged.changes())


def _trainable(images: Images, config: TuneConfig) -> Tuned:
    """It stays in evaluation mode: statistics of small batches would upset the batch norms."""
    side = images.extractor.size
    if config.size:
        photo = _STRIDE * math.ceil(typical_side(images.store, images.train) / _STRIDE)
        side = min(config.size, max(photo, 2 * _STRIDE))
    with unpacked(images.extractor.weights, images.store) as folder:
        tuned = Tuned(images.extractor, folder, side)
    for stage in tuned.backbone.stages()[: -config.stages if config.stages else 0]:
        stage.requires_grad_(False)
    return tuned.to(memory_format=torch.channels_last)


def _moving(backbone: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in backbone.parameters() if parameter.requires_grad]
