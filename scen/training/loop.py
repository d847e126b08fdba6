"""The epoch loop, which keeps the best validation epoch and can stop and go on between any two."""

import copy
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from scen.config import RunConfig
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


class Trainer:
    def __init__(self, data: TrainingData, config: RunConfig, seed: int) -> None:
        self._data, self._config, self._seed = data, config.train, seed
        self._device = data.train.features.device
        with self._random(0):
            self._networks = Networks(data.train.features.shape[1], data.vocabulary, config).to(self._device)
            if data.text is not None:
                self._networks.model.start_from_names(data.text)
        self._networks.model.fit_statistics(data.train.features)
        # What validation scores is the moving average of the weights, or else the weights themselves.
        self._average = (
            copy.deepcopy(self._networks.model) if config.train.averaging else self._networks.model
        )
        self._best = copy.deepcopy(self._networks.model)
        self._modules = nn.ModuleDict({"networks": self._networks, "best": self._best})
        if config.train.averaging:
            self._modules["average"] = self._average
        self._step = Step(self._networks, data.train, data.vocabulary, config)
        self._batch_size = min(config.train.batch_size, len(data.train.pairs))
        self._steps = max(math.ceil(len(data.train.pairs) / self._batch_size), config.train.min_steps)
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
                self._best.load_state_dict(self._average.state_dict())
            yield self.history[-1]

    @property
    def best_epoch(self) -> int:
        return max(self.history, key=lambda epoch: (epoch.merit, epoch.epoch)).epoch

    def best_model(self) -> Scen:
        return self._best

    def state(self) -> dict[str, Tensor]:
        tensors = self._modules.state_dict(prefix="modules.")
        for number, optimiser in enumerate(self._step.optimisers):
            for parameter, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}.{parameter}.{name}": value for name, value in moments.items()}
        return tensors

    def restore(self, tensors: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        self._modules.load_state_dict(under("modules.", tensors))
        for number, optimiser in enumerate(self._step.optimisers):
            state = optimiser.state_dict()
            for key, value in under(f"optimiser{number}.", tensors).items():
                parameter, name = key.split(".")
                state["state"].setdefault(int(parameter), {})[name] = value
            optimiser.load_state_dict(state)
        self.history = list(history)

    def _train(self, epoch: int) -> dict[str, float]:
        self._networks.train()
        count, wanted = len(self._data.train.pairs), self._steps * self._batch_size
        # The last batch is filled up from another pass, so that every step has one shape.
        passes = [torch.randperm(count, device=self._device) for _ in range(math.ceil(wanted / count))]
        batches = torch.cat(passes)[:wanted].view(self._steps, -1)
        memory = self._config.averaging * self.epoch_count * self._steps
        sums = torch.zeros(len(Losses._fields), device=self._device)
        for step, anchors in enumerate(batches, start=(epoch - 1) * self._steps + 1):
            sums += self._step(anchors)
            if memory:
                self._update_average(1 / max(min(step, memory), 1))
        return dict(zip(Losses._fields, (sums / self._steps).tolist(), strict=True))

    @torch.no_grad()
    def _update_average(self, weight: float) -> None:
        torch._foreach_lerp_(
            list(self._average.parameters()), list(self._networks.model.parameters()), weight
        )

    def _validate(self) -> tuple[float | None, float]:
        words = word_scores(self._average, self._data.val.features)
        best = shortlist(pair_scorer(words, len(self._data.vocabulary.objects)), *self._candidates, 1)
        return defined(Sweep(best, self._truth, 1).standard().area), merit(best, self._truth)

    @contextmanager
    def _random(self, epoch: int) -> Iterator[None]:
        """Each epoch has its own stream, so a checkpoint needs no random state. The caller's is kept."""
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            seed = int(digest(self._seed, epoch), 16)
            torch.default_generator.manual_seed(seed)
            if self._device.type == "cuda":
                torch.cuda.default_generators[self._device.index].manual_seed(seed)
            yield


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
