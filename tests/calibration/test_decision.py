import pytest
import torch
from torch.nn.functional import cosine_similarity

from scen.calibration.bias import choose_decision
from scen.calibration.feasibility import choose_feasible, feasibility, plausibility
from scen.evaluation.curve import Truth
from scen.evaluation.decision import Decision


def scorer_of(scores):
    return lambda pairs: iter([scores.T[pairs]])


def test_probabilities_are_the_softmax_of_the_biased_scores():
    scores = torch.randn(7, 10, generator=torch.manual_seed(0))
    decision = Decision(torch.arange(6), torch.arange(6, 10), bias=0.7, temperature=2.0)
    ranking = decision.rank(scorer_of(scores), decision.shortlist(scorer_of(scores), 3), 3)
    expected = ((scores + 0.7 * (torch.arange(10) >= 6)) / 2).softmax(dim=1).topk(3)
    assert torch.equal(ranking.pairs, expected.indices)
    assert torch.allclose(ranking.probabilities.float(), expected.values, atol=1e-6)


def test_calibration_recovers_the_temperature_and_the_handicap_of_unseen_pairs():
    logits = 2 * torch.randn(20_000, 12, generator=torch.manual_seed(0))
    pairs = torch.multinomial(logits.softmax(dim=1), 1)[:, 0]
    scores = 3 * logits - 5 * (torch.arange(12) >= 6)
    decision = choose_decision(
        lambda rows: scorer_of(scores[rows]), Truth(pairs, pairs < 6), torch.arange(6), torch.arange(6, 12)
    )
    assert decision.temperature == pytest.approx(3, rel=0.05)
    assert decision.bias == pytest.approx(5, abs=0.7)


def test_feasibility_follows_its_definition():
    states, objects = torch.randn(3, 5, generator=torch.manual_seed(0)), torch.randn(4, 5)
    seen = [(0, 0), (0, 1), (1, 1), (1, 2), (2, 3)]
    scores = feasibility(states, objects, torch.tensor([s * 4 + o for s, o in seen])).view(3, 4)
    for state in range(3):
        for object_ in range(4):
            by_object = max(cosine_similarity(objects[object_], objects[o], 0) for s, o in seen if s == state)
            by_state = max(cosine_similarity(states[state], states[s], 0) for s, o in seen if o == object_)
            assert float(scores[state, object_]) == pytest.approx(float(by_object + by_state) / 2, abs=1e-6)


def test_the_threshold_drops_only_what_hurts_validation():
    pairs = torch.tensor([0, 0, 1, 2])
    scores = torch.nn.functional.one_hot(pairs, 11).float()
    scores[:, 8] = 2  # An implausible pair that would win everywhere.
    plausible = -torch.arange(11.0)
    chosen = choose_feasible(
        scorer_of(scores), Truth(pairs, pairs == 0), torch.tensor([0]), torch.arange(1, 11), plausible
    )
    assert chosen.tolist() == list(range(1, 8))


def test_a_small_gain_on_few_unseen_pairs_drops_nothing():
    pairs = torch.tensor([0] * 10 + [1] * 10)
    scores = torch.nn.functional.one_hot(pairs, 11).float()
    scores[-1, 8] = 2
    truth, unseen = Truth(pairs, pairs == 0), torch.arange(1, 11)
    assert torch.equal(
        choose_feasible(scorer_of(scores), truth, torch.tensor([0]), unseen, -torch.arange(11.0)), unseen
    )


def test_a_pair_is_plausible_when_seen_pairs_join_its_words():
    seen = [(0, 0), (1, 0), (1, 1), (2, 2)]
    prior = plausibility(torch.tensor([s * 3 + o for s, o in seen]), 3, 3).view(3, 3)
    assert [prior[pair] for pair in seen] == [0] * 4
    assert prior[0, 1] > prior[0, 2] == prior[2, 0]
