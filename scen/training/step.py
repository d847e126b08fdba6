"""One training step. Its shapes are static, and nothing in it waits for the device."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor

from scen.config import TrainConfig
from scen.errors import ScenError
from scen.methods.catalog import BUILT_IN
from scen.methods.data import Batch
from scen.training.model import Model
from scen.training.precision import bfloat16


class Step:
    def __init__(
        self,
        model: Model,
        pairs: Tensor,  # [N], of the training rows
        features_of: Callable[[Tensor], Tensor],
        config: TrainConfig,
        backbone_rate: float = 0.0,
        *,
        is_prepared: bool = False,  # As in `Batch`.
    ) -> None:
        self._model, self._pairs, self._features_of, self.config = model, pairs, features_of, config
        self._is_prepared = is_prepared
        self._is_built_in = model.method.config.method in BUILT_IN  # A user's own is promised float32.
        others = model.method.parameters_by_loss()
        if "total" in others:
            raise ScenError("parameters_by_loss must leave out `total`, which trains all the rest.")
        claimed = {parameter for group in others.values() for parameter in group}
        rest = [parameter for parameter in model.method.parameters() if parameter not in claimed]
        groups = {"total": rest, **others}
        self._groups = {name: [p for p in group if p.requires_grad] for name, group in groups.items()}
        self.optimisers = [
            torch.optim.AdamW([*group], config.learning_rate, weight_decay=config.weight_decay, fused=True)
            for group in self._groups.values()
        ]
        if model.tuned:
            self.optimisers[0].add_param_group({"params": list(model.tuned), "lr": backbone_rate})
            self._groups["total"] += model.tuned

    def __call__(self, rows: Tensor) -> dict[str, Tensor]:
        """Learn from these training rows [B], and return their losses."""
        with bfloat16(rows.device) if self._is_built_in and rows.is_cpu else nullcontext():
            losses = self._model.method.losses(self.batch(rows))
        self._check(losses)
        self._model.zero_grad()
        for place, (name, group) in reversed(list(enumerate(self._groups.items()))):
            # The losses may share a graph, so only the last pass frees it. That is the main loss's.
            torch.autograd.backward(losses[name], inputs=group, retain_graph=place > 0)
        for optimiser in self.optimisers:
            optimiser.step()
        return losses

    def batch(self, rows: Tensor) -> Batch:
        method, pairs = self._model.method, self._pairs[rows]
        targets = torch.searchsorted(method.seen, pairs)
        return Batch(
            self._features_of(rows),
            pairs,
            *method.words_of(pairs),
            targets,
            rows,
            self._features_of,
            self._is_prepared,
        )

    def _check(self, losses: dict[str, Tensor]) -> None:
        method = f"{type(self._model.method).__name__}.losses"
        if not (isinstance(losses, dict) and self._groups.keys() <= losses.keys()):
            raise ScenError(f"{method} must give a dict that has {' and '.join(map(repr, self._groups))}.")
        for name, loss in losses.items():
            if not isinstance(loss, Tensor) or loss.ndim:
                raise ScenError(f"{method} gave {name!r} as {loss!r:.40}. Each loss must be a scalar tensor.")
