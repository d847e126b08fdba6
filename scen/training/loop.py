"""The epoch loop, which keeps the best validation epoch and can stop and go on between any two."""

import copy
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from scen.acceleration import accelerate
from scen.config import RunConfig, TrainConfig, TrainedConfig
from scen.errors import DivergedError
from scen.evaluation.curve import Sweep
from scen.evaluation.metrics import defined, validation_score
from scen.methods.catalog import method_class
from scen.methods.checks import require_same_scores
from scen.methods.data import TrainingData, truth_of
from scen.methods.scoring import validation_shortlist
from scen.records import digest
from scen.training.model import Model, with_features
from scen.training.records import Epoch
from scen.training.step import Step


class Trainer:
    """A method without a `train` branch fits as it starts, and has one epoch with no steps."""

    def __init__(
        self, data: TrainingData, config: RunConfig, seed: int, backbone: nn.Module | None = None
    ) -> None:
        started = time.perf_counter()
        self._data, self._seed, self._device = data, seed, data.train.pairs.device
        self._config = config.train if isinstance(config, TrainedConfig) else None
        first = with_features(data, backbone, "train", "val")

        def build(backbone: nn.Module | None) -> Model:
            method = method_class(config.method)(config, data.vocabulary, first.shape)
            return Model(method, backbone).to(self._device)

        with self._random(0):
            self._live = build(backbone)
            self._live.method.start(first)
            self._scored = build(copy.deepcopy(backbone))  # It lacks the networks that only training needs.
        for model in (self._live, self._scored):
            accelerate(model.to(self._device))
        self._copy_to_scored(self._scored.state_dict())
        require_same_scores(self._live.method, self._scored.method, first.val.features)
        self.best = copy.deepcopy(self._scored)
        self._models = nn.ModuleDict({"live": self._live, "scored": self._scored, "best": self.best})
        self.step = Step(self._live, data.train, self._config) if self._config else None
        self._start_seconds = time.perf_counter() - started
        self.epoch_count = self._config.epochs if self._config else 1
        self.history: list[Epoch] = []

    def epochs(self) -> Iterator[Epoch]:
        """Train what remains, pausing after each epoch."""
        for number in range(len(self.history) + 1, self.epoch_count + 1):
            started = time.perf_counter()
            with self._random(number):
                losses = self._train(number, self.step, self._config) if self.step and self._config else {}
            if not all(map(math.isfinite, losses.values())):
                raise DivergedError(f"The loss is not finite in epoch {number}. Lower train.learning_rate.")
            auc, score = self._validate()
            seconds = time.perf_counter() - started + (0 if self.step else self._start_seconds)
            self.history.append(
                Epoch(epoch=number, seconds=seconds, losses=losses, val_auc=auc, val_score=score)
            )
            if self.best_epoch == number:
                self.best.load_state_dict(self._scored.state_dict())
            yield self.history[-1]

    @property
    def best_epoch(self) -> int:
        return max(self.history, key=lambda epoch: (epoch.val_score, epoch.epoch)).epoch

    def state(self) -> dict[str, Tensor]:
        tensors = self._models.state_dict(prefix="models.")
        for number, optimiser in enumerate(self.step.optimisers if self.step else ()):
            for parameter, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}.{parameter}.{name}": value for name, value in moments.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        self._models.load_state_dict(under("models.", tensors))
        for number, optimiser in enumerate(self.step.optimisers if self.step else ()):
            state = optimiser.state_dict()
            for key, value in under(f"optimiser{number}.", tensors).items():
                parameter, name = key.split(".")
                state["state"].setdefault(int(parameter), {})[name] = value
            optimiser.load_state_dict(state)
        self.history = list(history)

    def _train(self, epoch: int, step: Step, config: TrainConfig) -> dict[str, float]:
        """Validation then scores the moving average of the weights, or else the weights themselves."""
        self._live.train()
        batches = _batches(len(self._data.train.pairs), config, self._device)
        memory = config.averaging * config.epochs * len(batches)
        averaged = dict(self._scored.named_parameters())
        current: list[Tensor] = [self._live.get_parameter(name) for name in averaged]
        sums: dict[str, Tensor] = {}
        for number, rows in enumerate(batches, start=(epoch - 1) * len(batches) + 1):
            sums |= {name: loss.detach() + sums.get(name, 0) for name, loss in step(rows).items()}
            if memory:
                with torch.no_grad():
                    torch._foreach_lerp_([*averaged.values()], current, 1 / max(min(number, memory), 1))
        self._copy_to_scored(dict(self._scored.named_buffers()) if memory else self._scored.state_dict())
        return {name: float(total) / len(batches) for name, total in sums.items()}

    def _copy_to_scored(self, targets: Mapping[str, Tensor]) -> None:
        live = self._live.state_dict()
        for name in targets.keys() & live.keys():
            targets[name].copy_(live[name])

    def _validate(self) -> tuple[float | None, float]:
        data = with_features(self._data, self._scored.backbone, "val")
        best, truth = (
            validation_shortlist(self._scored.method, data),
            truth_of(data.val.pairs, data.vocabulary),
        )
        return defined(Sweep(best, truth, 1).standard().area), validation_score(best, truth)

    @contextmanager
    def _random(self, epoch: int) -> Iterator[None]:
        """Each epoch has its own stream, so a checkpoint needs no random state. The caller's is kept."""
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            seed = int(digest(self._seed, epoch), 16)
            torch.default_generator.manual_seed(seed)
            if self._device.type == "cuda":
                torch.cuda.default_generators[self._device.index].manual_seed(seed)
            yield


def _batches(count: int, config: TrainConfig, device: torch.device) -> Tensor:  # [steps, B]
    """Shuffled rows. The last batch is filled up from another pass, so that every step has one shape."""
    size = min(config.batch_size, count)
    steps = max(math.ceil(count / size), config.min_steps)
    passes = [torch.randperm(count, device=device) for _ in range(math.ceil(steps * size / count))]
    return torch.cat(passes)[: steps * size].view(steps, size)


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
