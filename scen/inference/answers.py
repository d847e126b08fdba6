"""From a batch of features to rows of predictions."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from scen.calibration.model import CalibratedModel
from scen.evaluation.decision import Decision, Ranking
from scen.evaluation.shortlist import Scorer
from scen.inference.deciding import Policy


class Prediction(NamedTuple):
    image: str  # Its path, or its position if it has none.
    rank: int
    state: str
    object: str
    probability: float
    is_seen: bool
    state_probability: float
    object_probability: float
    accepted: bool | None  # Only an image's first pair can be. None from a model of release 0.1.0.


class Ranked(NamedTuple):
    scorer: Scorer
    decision: Decision
    ranking: Ranking


def answer(
    model: CalibratedModel, names: list[str], features: Tensor, policy: Policy, topk: int
) -> Iterator[Prediction]:
    decision, scorer = policy.naming, model.scorer(features, "open")
    k = min(topk, len(decision.seen) + len(decision.unseen))
    scores, pairs = decision.shortlist(scorer, k).ranked(decision.bias, k)
    judged = probabilities = decision.probability(scorer, scores)
    if policy.judging is not decision:
        judged = policy.judging.probability(scorer, scores)
    ranked = Ranked(scorer, decision, Ranking(pairs, probabilities))
    return as_rows(model, names, features, ranked, judged[:, 0] >= policy.least_probability)


def as_rows(
    model: CalibratedModel, names: list[str], features: Tensor, ranked: Ranked, sure: Tensor
) -> Iterator[Prediction]:
    """`sure` [N] tells whose first pair is accepted, if the image is of a familiar kind."""
    method, vocabulary, (pairs, probabilities) = model.method, model.method.vocabulary, ranked.ranking
    sums = ranked.decision.word_probabilities(ranked.scorer, len(vocabulary.states), len(vocabulary.objects))
    states, objects = (  # Rounding must not leave a word less probable than its pair.
        probabilities.maximum(each.gather(1, words))
        for each, words in zip(sums, method.words_of(pairs), strict=True)
    )
    accepted = torch.zeros_like(pairs, dtype=torch.bool)
    if model.acceptance:
        accepted[:, 0] = sure & model.acceptance.is_familiar(method.output_of(features))
    columns = pairs, probabilities, torch.isin(pairs, method.seen), states, objects, accepted
    for name, *rows in zip(names, *(column.tolist() for column in columns), strict=True):
        for rank, (pair, *rest) in enumerate(zip(*rows, strict=True), 1):
            row = Prediction(name, rank, *vocabulary.names(pair), *rest)
            yield row if model.acceptance else row._replace(accepted=None)
