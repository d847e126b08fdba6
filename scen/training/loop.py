"""The epoch loop, which keeps the best validation epoch and can stop and go on between any two."""

import copy
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from scen.config import RunConfig, TrainConfig
from scen.errors import DivergedError
from scen.evaluation.curve import Sweep
from scen.evaluation.metrics import defined, merit
from scen.evaluation.shortlist import shortlist
from scen.model.scen import Scen
from scen.records import digest
from scen.training.data import TrainingData, split_candidates, truth_of
from scen.training.records import Epoch
from scen.training.scoring import pair_scorer, word_scores
from scen.training.step import Losses, Networks, Step

WARM_UP = 0.15  # Share of a one-cycle schedule in which the learning rate rises.


class Trainer:
    def __init__(self, data: TrainingData, config: RunConfig, seed: int) -> None:
        self._data, self._config, self._seed = data, config.train, seed
        self._device = data.train.features.device
        with self._random(0):
            self._networks = Networks(data.train.features.shape[1], data.vocabulary, config).to(self._device)
        self._networks.model.fit_statistics(data.train.features)
        self._best = copy.deepcopy(self._networks.model)
        self._step = Step(self._networks, data.train, data.vocabulary, config)
        self._batch_size = min(config.train.batch_size, len(data.train.pairs))
        self._steps = math.ceil(len(data.train.pairs) / self._batch_size)
        self._candidates = split_candidates(data.val_pairs, data.vocabulary, self._device)
        self._truth = truth_of(data.val.pairs, data.vocabulary)
        self.epoch_count = config.train.epochs
        self.history: list[Epoch] = []

    def epochs(self) -> Iterator[Epoch]:
        """Train what remains, pausing after each epoch."""
        for number in range(len(self.history) + 1, self.epoch_count + 1):
            started = time.perf_counter()
            with self._random(number):
                losses = self._train(number)
            if not all(map(math.isfinite, losses.values())):
                raise DivergedError(f"The loss is not finite in epoch {number}. Lower train.learning_rate.")
            val_auc, value = self._validate()
            seconds = time.perf_counter() - started
            self.history.append(
                Epoch(epoch=number, seconds=seconds, losses=losses, val_auc=val_auc, merit=value)
            )
            if self.best_epoch == number:
                self._best.load_state_dict(self._networks.model.state_dict())
            yield self.history[-1]

    @property
    def best_epoch(self) -> int:
        return max(self.history, key=lambda epoch: (epoch.merit, epoch.epoch)).epoch

    def best_model(self) -> Scen:
        return self._best

    def state(self) -> dict[str, Tensor]:
        tensors = self._networks.state_dict(prefix="networks.") | self._best.state_dict(prefix="best.")
        for number, optimiser in enumerate(self._step.optimisers):
            for parameter, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}.{parameter}.{name}": value for name, value in moments.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        self._networks.load_state_dict(under("networks.", tensors))
        self._best.load_state_dict(under("best.", tensors))
        for number, optimiser in enumerate(self._step.optimisers):
            state = optimiser.state_dict()
            for key, value in under(f"optimiser{number}.", tensors).items():
                parameter, name = key.split(".")
                state["state"].setdefault(int(parameter), {})[name] = value
            optimiser.load_state_dict(state)
        self.history = list(history)

    def _train(self, epoch: int) -> dict[str, float]:
        self._networks.train()
        count = len(self._data.train.pairs)
        # The last batch is filled up from the first, so that every step has one shape.
        order = torch.randperm(count, device=self._device).repeat(2)[: self._steps * self._batch_size]
        sums = torch.zeros(len(Losses._fields), device=self._device)
        for step, anchors in enumerate(order.view(self._steps, -1), start=(epoch - 1) * self._steps):
            rate = learning_rate(self._config, (step + 0.5) / (self.epoch_count * self._steps))
            for optimiser in self._step.optimisers:
                optimiser.param_groups[0]["lr"] = rate
            sums += self._step(anchors)
        return dict(zip(Losses._fields, (sums / self._steps).tolist(), strict=True))

    def _validate(self) -> tuple[float | None, float]:
        words = word_scores(self._networks.model, self._data.val.features)
        best = shortlist(pair_scorer(words, len(self._data.vocabulary.objects)), *self._candidates, 1)
        return defined(Sweep(best, self._truth, 1).standard().area), merit(best, self._truth)

    @contextmanager
    def _random(self, epoch: int) -> Iterator[None]:
        """Each epoch has its own stream, so a checkpoint needs no random state, and the caller's is untouched."""
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            seed = int(digest(self._seed, epoch), 16)
            torch.default_generator.manual_seed(seed)
            if self._device.type == "cuda":
                torch.cuda.default_generators[self._device.index].manual_seed(seed)
            yield


def learning_rate(config: TrainConfig, done: float) -> float:
    """The rate when the share `done` of all steps lies behind."""
    if config.schedule == "constant":
        return config.learning_rate
    distance = 1 - done / WARM_UP if done < WARM_UP else (done - WARM_UP) / (1 - WARM_UP)
    return config.learning_rate * (1 + math.cos(math.pi * distance)) / 2


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
