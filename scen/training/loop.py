"""The epoch loop, which keeps the best validation epoch and can stop and go on between any two."""

import copy
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from scen.config import TrainConfig
from scen.errors import DivergedError
from scen.methods.choosing import doubt, is_clearly_better
from scen.methods.data import TrainingData
from scen.records import digest
from scen.training.model import Model
from scen.training.records import Epoch
from scen.training.step import Step


class Loop(ABC):
    """`live` takes the steps, `scored` follows it and is validated, and `best` is the epoch that is kept."""

    choice = "epoch"  # The name under which the kept epoch is chosen.

    def __init__(self, data: TrainingData, live: Model, scored: Model, step: Step | None, seed: int) -> None:
        self.data, self.seed, self.live, self.scored, self.step = data, seed, live, scored, step
        self.best = copy.deepcopy(scored)
        self._models = nn.ModuleDict({"live": live, "scored": scored, "best": self.best})
        self._device, self._doubt = data.train.pairs.device, doubt(data)
        self.epoch_count = int((data.chosen or {}).get(self.choice, step.config.epochs if step else 1))
        self.history: list[Epoch] = []
        self._start_seconds = 0.0

    @abstractmethod
    def _validate(self) -> tuple[float | None, float]:
        """The AUC of `scored`, and the figure that the best epoch maximises."""

    def epochs(self) -> Iterator[Epoch]:
        """Train what remains, pausing after each epoch."""
        for number in range(len(self.history) + 1, self.epoch_count + 1):
            started = time.perf_counter() - self._start_seconds
            with seeded(self._device, self.seed, number):
                losses = self._train(number, self.step) if self.step else {}
            if not all(map(math.isfinite, losses.values())):
                raise DivergedError(f"The loss is not finite in epoch {number}. Lower the learning_rate.")
            auc, score = self._validate() if self.data.chosen is None else (None, 0.0)
            seconds = time.perf_counter() - started
            self.history.append(
                Epoch(epoch=number, seconds=seconds, losses=losses, val_auc=auc, val_score=score)
            )
            if self.best_epoch == number:
                self.best.load_state_dict(self.scored.state_dict())
            yield self.history[-1]

    @property
    def best_epoch(self) -> int:
        """The last one that no other is clearly better than."""
        top = max(epoch.val_score for epoch in self.history)
        return max(e.epoch for e in self.history if not is_clearly_better(top, e.val_score, self._doubt))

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
            weights = [weight for group in optimiser.param_groups for weight in group["params"]]
            for key, value in under(f"optimiser{number}.", tensors).items():
                parameter, name = key.split(".")
                # The fused optimiser takes a moment to be laid out in memory as its weight is.
                moment = torch.empty_like(weights[int(parameter)]).copy_(value) if value.ndim else value
                state["state"].setdefault(int(parameter), {})[name] = moment
            optimiser.load_state_dict(state)
        self.history = list(history)

    def _train(self, epoch: int, step: Step) -> dict[str, float]:
        """Validation then scores the moving average of the weights, or else the weights themselves."""
        self.live.train()
        batches = _batches(len(self.data.train.pairs), step.config, self._device)
        memory = step.config.averaging * step.config.epochs * len(batches)
        averaged = {name: weight for name, weight in self.scored.named_parameters() if weight.requires_grad}
        current: list[Tensor] = [self.live.get_parameter(name) for name in averaged]
        sums: dict[str, Tensor] = {}
        for number, rows in enumerate(batches, start=(epoch - 1) * len(batches) + 1):
            sums |= {name: loss.detach().float() + sums.get(name, 0) for name, loss in step(rows).items()}
            if memory:
                with torch.no_grad():
                    torch._foreach_lerp_([*averaged.values()], current, 1 / max(min(number, memory), 1))
        live = self.live.state_dict()
        for name, target in self.scored.state_dict(keep_vars=True).items():
            if name in live and not (memory and target.requires_grad):
                target.detach().copy_(live[name])
        return {name: float(total) / len(batches) for name, total in sums.items()}


@contextmanager
def seeded(device: torch.device, seed: int, epoch: int) -> Iterator[None]:
    """Each epoch has its own stream, so a checkpoint needs no random state. The caller's is kept."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        stream = int(digest(seed, epoch), 16)
        torch.default_generator.manual_seed(stream)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(stream)
        yield


def _batches(count: int, config: TrainConfig, device: torch.device) -> Tensor:  # [steps, B]
    """Shuffled rows. The last batch is filled up from another pass, so that every step has one shape."""
    size = min(config.batch_size, count)
    steps = max(math.ceil(count / size), config.min_steps)
    passes = [torch.randperm(count, device=device) for _ in range(math.ceil(steps * size / count))]
    return torch.cat(passes)[: steps * size].view(steps, size)


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
