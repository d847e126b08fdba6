"""A trained method with everything that validation has chosen for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from scen.calibration.acceptance import Acceptance
from scen.calibration.records import Calibration
from scen.evaluation.decision import Decision
from scen.evaluation.shortlist import Scorer
from scen.methods.data import split_candidates
from scen.methods.protocol import Method
from scen.methods.scoring import encode, pair_scorer
from scen.pairs import World


@dataclass(frozen=True)
class CalibratedModel:
    method: Method[Any]
    offsets: Tensor  # [S * O], the open world's prior.
    feasible: Tensor  # Ids of the unseen pairs that the open world may name.
    calibration: dict[World, Calibration]
    acceptance: Acceptance | None = None  # Release 0.1.0's runs lack it.
    backbone: dict[str, Tensor] = field(default_factory=dict)  # What tuning changed in the backbone.

    def scorer(self, features: Tensor, world: World) -> Scorer:
        return pair_scorer(
            self.method, encode(self.method, features), self.offsets if world == "open" else None
        )

    def decision(self, world: World, pairs: Iterable[int] | None = None) -> Decision:
        """Over the seen pairs and `pairs`, which are by default the feasible ones."""
        seen, unseen = split_candidates(pairs or (), self.method.vocabulary, self.feasible.device)
        chosen = self.calibration[world]
        return Decision(seen, self.feasible if pairs is None else unseen, chosen.bias, chosen.temperature)
