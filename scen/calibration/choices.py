"""The choices that validation makes after training, one after the other."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scen.calibration.acceptance import MOST_IMAGES, Acceptance, measure_acceptance
from scen.calibration.bias import choose_decision
from scen.calibration.feasibility import choose_feasible, feasibility, plausibility
from scen.calibration.model import CalibratedModel
from scen.calibration.records import Calibration
from scen.evaluation.metrics import validation_score
from scen.evaluation.shortlist import Scorer, shortlist
from scen.methods.choosing import choose, doubt, unseen_pair_count
from scen.methods.data import Examples, TrainingData, split_candidates, truth_of
from scen.methods.prompts import embed_words
from scen.methods.protocol import Method
from scen.methods.scoring import encode, pair_scorer
from scen.methods.standardiser import sample

PLAUSIBILITY_WEIGHTS = (0, 0.5, 1)
# With fewer unseen pairs in validation, holding back all the others would look best.
FEWEST_PAIRS_TO_NARROW = 10
_ACCEPTANCE_SCORES = 200_000_000  # A huge world is judged on fewer images.


@torch.no_grad()
def calibrate(method: Method[Any], data: TrainingData) -> CalibratedModel:
    validation = _Validation(method, data)
    offsets = validation.choose_prior()
    feasible = validation.choose_feasible(offsets)
    closed = validation.choose_bias(validation.unseen_in_closed_world, None)
    # Unless an image shows a feasible unseen pair, nothing tells what the open world's bias should be.
    open_ = (
        validation.choose_bias(feasible, offsets) if torch.isin(data.val.pairs, feasible).any() else closed
    )
    model = CalibratedModel(method, offsets, feasible, {"closed": closed, "open": open_})
    return replace(model, acceptance=acceptance_on(model, data.train.features, data.val))


def open_world_prior(method: Method[Any], weight: float) -> Tensor:  # [S * O]
    """What the open world adds to each pair's score."""
    return weight * plausibility(method.seen, len(method.vocabulary.states), len(method.vocabulary.objects))


def references_of(method: Method[Any], features: Tensor) -> Tensor:
    return (
        normalize(method.output_of(sample(features, MOST_IMAGES)).float(), dim=1).half().float()
    )  # As stored.


@torch.no_grad()
def acceptance_on(model: CalibratedModel, trained_on: Tensor, held_out: Examples) -> Acceptance:
    method, candidates = model.method, len(model.method.seen) + len(model.feasible)
    most = min(MOST_IMAGES, max(2048, _ACCEPTANCE_SCORES // candidates))
    features, pairs = (sample(part, most) for part in held_out)
    return measure_acceptance(
        references_of(method, trained_on),
        method.output_of(features),
        model.scorer(features, "open"),
        model.decision("open"),
        truth_of(pairs, method.vocabulary),
    )


class _Validation:
    def __init__(self, method: Method[Any], data: TrainingData) -> None:
        vocabulary, device = data.vocabulary, data.val.pairs.device
        self._method, self._data = method, data
        self._encoded = encode(method, data.val.features)
        self._truth = truth_of(data.val.pairs, vocabulary)
        self._seen, self.unseen_in_closed_world = split_candidates(data.val_pairs, vocabulary, device)
        _, self._unseen = split_candidates(data.allowed or range(vocabulary.pair_count), vocabulary, device)
        self._may_narrow = data.allowed is None and unseen_pair_count(data) >= FEWEST_PAIRS_TO_NARROW

    def choose_prior(self) -> Tensor:
        method = self._method
        prior = open_world_prior(method, 1)

        def with_weight(weight: float) -> float:
            return validation_score(
                shortlist(self._scorer(weight * prior), self._seen, self._unseen, 1), self._truth
            )

        weights = PLAUSIBILITY_WEIGHTS if self._may_narrow and method.plausibility else ()
        return prior * (choose(method, self._data, "plausibility", weights, with_weight, 0) if weights else 0)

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
        """The bias and the temperature of the world that has these unseen pairs. Doubt shrinks the bias."""
        decision = choose_decision(lambda rows: self._scorer(offsets, rows), self._truth, self._seen, unseen)
        return Calibration(bias=decision.bias * (1 - doubt(self._data)), temperature=decision.temperature)

    def _scorer(self, offsets: Tensor | None, rows: Tensor | None = None) -> Scorer:
        encoded = self._encoded if rows is None else self._encoded[rows]
        return pair_scorer(self._method, encoded, offsets)
