"""A trained model with everything that validation chooses for it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scen.evaluation.decision import Decision, calibrate
from scen.evaluation.feasibility import choose_feasible, feasibility, plausibility
from scen.evaluation.metrics import merit
from scen.evaluation.shortlist import Scorer, shortlist
from scen.model.scen import Scen
from scen.pairs import WORLDS, Vocabulary, World
from scen.training.data import TrainingData, split_candidates, truth_of
from scen.training.records import Calibration
from scen.training.scoring import pair_scorer, word_scores

ZERO_SHOT_WEIGHTS = (0, 5, 10, 20, 40, 80, 160)  # SigLIP's own scale for cosines is about 117.
PLAUSIBILITY_WEIGHTS = (0, 0.5, 1)


@dataclass(frozen=True)
class Deployed:
    model: Scen
    vocabulary: Vocabulary
    names: Tensor  # [S + O, T], weighted for the zero-shot prior; T is 0 without a text tower.
    offsets: Tensor  # [S * O], the open world's prior.
    feasible: Tensor  # Ids of the unseen pairs that the open world may name.
    calibration: dict[World, Calibration]

    def scorer(self, features: Tensor, world: World) -> Scorer:
        words = word_scores(self.model, features) + _zero_shot(features, self.names)
        return pair_scorer(words, len(self.vocabulary.objects), self.offsets if world == "open" else None)

    def decision(self, world: World, pairs: Iterable[int] | None = None) -> Decision:
        """Over the seen pairs and `pairs`, which are by default the feasible ones."""
        seen, unseen = split_candidates(pairs or (), self.vocabulary, self.feasible.device)
        chosen = self.calibration[world]
        return Decision(seen, self.feasible if pairs is None else unseen, chosen.bias, chosen.temperature)

    def tensors(self) -> dict[str, Tensor]:
        chosen = {"names": self.names, "offsets": self.offsets, "feasible": self.feasible}
        return self.model.state_dict(prefix="model.") | chosen


@torch.no_grad()
def deploy(model: Scen, data: TrainingData) -> Deployed:
    """Choose the priors' weights, the feasible pairs, and each world's bias and temperature."""
    vocabulary, features = data.vocabulary, data.val.features
    objects, truth = len(vocabulary.objects), truth_of(data.val.pairs, vocabulary)
    seen, closed = split_candidates(data.val_pairs, vocabulary, features.device)
    _, feasible = split_candidates(data.allowed or range(vocabulary.pair_count), vocabulary, features.device)
    words = word_scores(model, features)

    def best(weights: Sequence[float], scorer: Callable[[float], Scorer], unseen: Tensor) -> float:
        return max(weights, key=lambda weight: merit(shortlist(scorer(weight), seen, unseen, 1), truth))

    names = words.new_zeros(words.shape[1], 0)
    if data.text is not None:
        cosines = _zero_shot(features, data.text)
        names = data.text * best(
            ZERO_SHOT_WEIGHTS, lambda w: pair_scorer(words + w * cosines, objects), closed
        )
        words = words + _zero_shot(features, names)

    offsets = words.new_zeros(vocabulary.pair_count)
    # Without unseen images, ruling out every unseen pair would look best.
    if data.allowed is None and not truth.is_seen.all():
        if model.config.plausibility:
            prior = plausibility(seen, len(vocabulary.states), objects)
            offsets = prior * best(
                PLAUSIBILITY_WEIGHTS, lambda w: pair_scorer(words, objects, w * prior), feasible
            )
        embeddings = model.word_embeddings() if data.text is None else data.text
        scores = feasibility(embeddings[:-objects], embeddings[-objects:], seen)
        feasible = choose_feasible(pair_scorer(words, objects, offsets), truth, seen, feasible, scores)

    def calibrated(unseen: Tensor, added: Tensor | None) -> Calibration:
        decision = calibrate(lambda rows: pair_scorer(words[rows], objects, added), truth, seen, unseen)
        return Calibration(bias=decision.bias, temperature=decision.temperature)

    calibration: dict[World, Calibration] = dict.fromkeys(WORLDS, calibrated(closed, None))
    if torch.isin(
        truth.pairs, feasible
    ).any():  # Otherwise no unseen image could show what the bias should be.
        calibration["open"] = calibrated(feasible, offsets)
    return Deployed(model, vocabulary, names, offsets, feasible, calibration)


def _zero_shot(features: Tensor, names: Tensor) -> Tensor:  # [N, F], [S + O, T] -> [N, S + O]
    """The backbone's own output is the last T features."""
    return normalize(features[:, features.shape[1] - names.shape[1] :], dim=1) @ names.T
