"""The choices that validation makes after training, one after the other."""

from typing import Any

import torch
from torch import Tensor

from scen.calibration.bias import choose_decision
from scen.calibration.feasibility import choose_feasible, feasibility, plausibility
from scen.calibration.model import CalibratedModel
from scen.calibration.records import Calibration
from scen.evaluation.metrics import validation_score
from scen.evaluation.shortlist import Scorer, shortlist
from scen.methods.data import TrainingData, split_candidates, truth_of
from scen.methods.prompts import embed_words
from scen.methods.protocol import Method
from scen.methods.scoring import encode, pair_scorer

PLAUSIBILITY_WEIGHTS = (0, 0.5, 1)


@torch.no_grad()
def calibrate(method: Method[Any], data: TrainingData) -> CalibratedModel:
    method.finish(data)
    validation = _Validation(method, data)
    offsets = validation.choose_prior()
    feasible = validation.choose_feasible(offsets)
    closed = validation.choose_bias(validation.unseen_in_closed_world, None)
    # Unless an image shows a feasible unseen pair, nothing tells what the open world's bias should be.
    open_ = (
        validation.choose_bias(feasible, offsets) if torch.isin(data.val.pairs, feasible).any() else closed
    )
    return CalibratedModel(method, offsets, feasible, {"closed": closed, "open": open_})


class _Validation:
    def __init__(self, method: Method[Any], data: TrainingData) -> None:
        vocabulary, device = data.vocabulary, data.val.pairs.device
        self._method, self._data = method, data
        self._encoded = encode(method, data.val.features)
        self._truth = truth_of(data.val.pairs, vocabulary)
        self._seen, self.unseen_in_closed_world = split_candidates(data.val_pairs, vocabulary, device)
        _, self._unseen = split_candidates(data.allowed or range(vocabulary.pair_count), vocabulary, device)
        # A user's list stands. And with no unseen image, ruling out every unseen pair would look best.
        self._may_narrow = data.allowed is None and not self._truth.is_seen.all()

    def choose_prior(self) -> Tensor:
        """What the open world adds to each pair's score."""
        vocabulary = self._data.vocabulary
        if not (self._may_narrow and self._method.plausibility):
            return torch.zeros(vocabulary.pair_count, device=self._seen.device)
        prior = plausibility(self._seen, len(vocabulary.states), len(vocabulary.objects))

        def with_weight(weight: float) -> float:
            return validation_score(
                shortlist(self._scorer(weight * prior), self._seen, self._unseen, 1), self._truth
            )

        return prior * max(PLAUSIBILITY_WEIGHTS, key=with_weight)

    def choose_feasible(self, offsets: Tensor) -> Tensor:
        """The unseen pairs that the open world may name."""
        text = embed_words(self._data)
        words = self._method.word_embeddings() if text is None else text
        if words is None or not self._may_narrow:
            return self._unseen
        states = len(self._data.vocabulary.states)
        scores = feasibility(words[:states], words[states:], self._seen)
        return choose_feasible(self._scorer(offsets), self._truth, self._seen, self._unseen, scores)

    def choose_bias(self, unseen: Tensor, offsets: Tensor | None) -> Calibration:
        """The bias and the temperature of the world that has these unseen pairs."""
        decision = choose_decision(lambda rows: self._scorer(offsets, rows), self._truth, self._seen, unseen)
        return Calibration(bias=decision.bias, temperature=decision.temperature)

    def _scorer(self, offsets: Tensor | None, rows: Tensor | None = None) -> Scorer:
        encoded = self._encoded if rows is None else self._encoded[rows]
        return pair_scorer(self._method, encoded, offsets)
