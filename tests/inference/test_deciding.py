import numpy as np
import pytest
import torch

import scen
from scen.errors import ScenError
from tests.problems import SMALL

WORDS = np.random.default_rng(0).normal(size=(12, 24))
PAIRS = [(state, object_) for state in range(6) for object_ in range(6)]
UNSEEN = [pair for pair in PAIRS if sum(pair) % 3 == 0 and pair[0] < 5]
SEEN = [pair for pair in PAIRS if pair not in UNSEEN]


def draw(pairs, each, seed):
    states, objects = np.repeat(pairs, each, axis=0).T
    noise = np.random.default_rng(seed).normal(size=(len(states), 24))
    labels = [(f"s{state}", f"o{object_}") for state, object_ in zip(states, objects, strict=True)]
    return 4 + WORDS[states] + WORDS[6 + objects] + 1.8 * noise, labels


@pytest.fixture(scope="module")
def model():
    return scen.fit(*draw(SEEN, 30, 1), *draw(PAIRS, 40, 2), settings=SMALL)


def traffic(model, **options):
    """A tenth of it shows unseen pairs."""
    parts = draw(SEEN, 90, 3), draw(UNSEEN, 26, 4)
    rows = model.predict_features(np.concatenate([part[0] for part in parts]), topk=1, **options)
    right = [
        (row.state, row.object) == label for row, label in zip(rows, parts[0][1] + parts[1][1], strict=True)
    ]
    return np.array(right), np.array([row.accepted for row in rows])


def test_the_true_share_of_unseen_pairs_names_the_most_rightly(model):
    accuracy = {share: traffic(model, unseen_share=share)[0].mean() for share in (0, 0.1, 0.5, 1)}
    assert max(accuracy, key=accuracy.get) == 0.1
    assert accuracy[1] < 0.1


def test_accepted_answers_are_right_as_often_as_asked(model):
    right, accepted = traffic(model, precision=0.85, unseen_share=0.1)
    assert right.mean() < 0.75 and accepted.mean() > 0.2
    assert 0.83 < right[accepted].mean() < 0.93


def test_pairs_too_rare_to_be_labelled_count_as_wrong(model):
    acceptance, calibration = model.model.acceptance, model.model.calibration["open"].expecting(1)
    usual, halved = (
        acceptance._replace(rare_share=torch.tensor(rare)).curve(calibration).precision[-1]
        for rare in (0, 0.5)
    )
    assert usual > 0.3 and halved == pytest.approx(usual / 2)


def test_fewer_candidates_do_not_make_answers_acceptable(model):
    _, usual = traffic(model, precision=0.85)
    _, narrowed = traffic(model, precision=0.85, pairs=[("s0", "o1")])
    assert narrowed.any() and not (narrowed & ~usual).any()


def test_a_precision_out_of_reach_accepts_nothing_and_says_so(model, caplog):
    assert not traffic(model, precision=1)[1].any()
    assert caplog.text.count("cannot be met") == 1


def test_images_of_other_things_are_not_accepted(model):
    assert 0.9 < traffic(model)[1].mean() < 0.99
    assert not any(row.accepted for row in model.predict_features(10 * WORDS))


def test_a_word_s_probability_is_the_sum_over_its_pairs(model):
    rows = model.predict_features(draw(PAIRS[:1], 1, 5)[0], topk=36)
    for row in rows:
        assert row.state_probability == pytest.approx(
            sum(r.probability for r in rows if r.state == row.state), abs=1e-5
        )
        assert row.object_probability == pytest.approx(
            sum(r.probability for r in rows if r.object == row.object), abs=1e-5
        )
    assert not any(row.accepted for row in rows[1:])


@pytest.mark.parametrize(
    "options",
    [{"precision": 90}, {"precision": "9%"}, {"unseen_share": -1}, {"unseen_share": 0.1, "bias": 1}],
)
def test_odd_options_are_refused(model, options):
    with pytest.raises(ScenError, match="share"):
        model.predict_features(WORDS, **options)
