"""A trained model with everything that validation chooses for it."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scen.evaluation.decision import Decision, calibrate
from scen.evaluation.feasibility import choose_feasible, feasibility
from scen.evaluation.metrics import merit
from scen.evaluation.shortlist import Scorer, shortlist
from scen.model.scen import Scen
from scen.pairs import Vocabulary, World
from scen.training.data import TrainingData, split_candidates, truth_of
from scen.training.records import Calibration
from scen.training.scoring import pair_scorer, word_scores

PRIOR_WEIGHTS = (0, 5, 10, 20, 40, 80, 160)  # SigLIP's own scale for cosines is about 117.


@dataclass(frozen=True)
class Deployed:
    model: Scen
    vocabulary: Vocabulary
    prior: Tensor  # [S + O, T], weighted name embeddings; T is 0 without a text tower.
    feasible: Tensor  # Ids of the unseen pairs that the open world may name.
    calibration: dict[World, Calibration]

    def scorer(self, features: Tensor) -> Scorer:
        words = word_scores(self.model, features) + _zero_shot(features, self.prior)
        return pair_scorer(words, len(self.vocabulary.objects))

    def decision(self, world: World, pairs: Iterable[int] | None = None) -> Decision:
        """Over the seen pairs and `pairs`, which are by default the feasible ones."""
        seen, unseen = split_candidates(pairs or (), self.vocabulary, self.feasible.device)
        chosen = self.calibration[world]
        return Decision(seen, self.feasible if pairs is None else unseen, chosen.bias, chosen.temperature)

    def tensors(self) -> dict[str, Tensor]:
        return {**self.model.state_dict(prefix="model."), "prior": self.prior, "feasible": self.feasible}


@torch.no_grad()
def deploy(model: Scen, data: TrainingData) -> Deployed:
    """Choose the zero-shot prior's weight, the feasible pairs, and each world's bias and temperature."""
    vocabulary, features = data.vocabulary, data.val.features
    objects, truth = len(vocabulary.objects), truth_of(data.val.pairs, vocabulary)
    seen, closed = split_candidates(data.val_pairs, vocabulary, features.device)
    words = word_scores(model, features)

    prior = words.new_zeros(words.shape[1], 0)
    if data.text is not None:
        cosines = _zero_shot(features, data.text)
        merits = [
            merit(shortlist(pair_scorer(words + w * cosines, objects), seen, closed, 1), truth)
            for w in PRIOR_WEIGHTS
        ]
        prior = PRIOR_WEIGHTS[merits.index(max(merits))] * data.text
        words = words + _zero_shot(features, prior)

    _, feasible = split_candidates(data.allowed or range(vocabulary.pair_count), vocabulary, features.device)
    if data.allowed is None:
        names = (
            data.text
            if data.text is not None
            else torch.cat([model.state_classifier.weight, model.object_classifier.weight])
        )
        scores = feasibility(names[:-objects], names[-objects:], seen)
        feasible = choose_feasible(pair_scorer(words, objects), truth, seen, feasible, scores)

    def calibrated(unseen: Tensor) -> Calibration:
        decision = calibrate(lambda rows: pair_scorer(words[rows], objects), truth, seen, unseen)
        return Calibration(bias=decision.bias, temperature=decision.temperature)

    return Deployed(
        model, vocabulary, prior, feasible, {"closed": calibrated(closed), "open": calibrated(feasible)}
    )


def _zero_shot(features: Tensor, names: Tensor) -> Tensor:  # [N, F], [S + O, T] -> [N, S + O]
    """The backbone's own output is the last T features."""
    return normalize(features[:, features.shape[1] - names.shape[1] :], dim=1) @ names.T
