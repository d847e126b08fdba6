import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import scen
from scen.evaluation import shortlist
from scen.evaluation.curve import Sweep, Truth
from tests.evaluation import dense


def problem(seed, images=60, states=4, objects=5):
    """Whole-number scores that tie across seen and unseen pairs, but never within either."""
    random = np.random.default_rng(seed)
    count = states * objects
    pairs = np.stack(np.divmod(random.permutation(count), objects), axis=1)
    seen = random.permutation(count) < random.integers(3, count - 3)
    truth = np.r_[seen.argmax(), seen.argmin(), random.integers(count, size=images - 2)]
    scores = np.empty((images, count))
    for row in scores:
        row[seen], row[~seen] = (random.permutation(count)[: kind.sum()] for kind in (seen, ~seen))
    scores[np.arange(images), truth] += count * (random.random(images) < 0.5)
    return scores, pairs, truth, seen


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(2, 150))
def test_matches_a_brute_force_sweep(seed, k, images):
    arrays = problem(seed, images)
    scores, _, truth, seen = tensors = tuple(map(torch.from_numpy, arrays))
    metrics = scen.score(*arrays, topk=k, bias=2.0)._asdict()

    expected = dense.evaluate(*tensors, k)
    expected["auc_exact"] = dense.area([dense.accuracies(scores, truth, seen, b, k) for b in range(-42, 43)])
    expected["seen_deployed"], expected["unseen_deployed"] = dense.accuracies(scores, truth, seen, 2.0, k)
    expected["accuracy_deployed"] = (
        100 * float((dense.top(scores, seen, 2.0, k) == truth[:, None]).sum()) / images
    )
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_many_blocks_give_what_the_dense_matrix_gives(monkeypatch):
    monkeypatch.setattr(shortlist, "PAIRS_PER_BLOCK", 500)
    arrays = problem(1, images=300, states=40, objects=61)
    expected = dense.evaluate(*map(torch.from_numpy, arrays), 3)
    metrics = scen.score(*arrays, topk=3)._asdict()
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("factor", [2.0**-30, 2.0**30])
def test_the_scale_of_the_scores_does_not_matter(factor):
    scores, *rest = problem(2)
    assert scen.score(scores * factor, *rest, topk=2) == scen.score(scores, *rest, topk=2)


@given(st.integers(0, 10**6))
def test_the_deployed_bias_has_the_best_harmonic_mean(seed):
    scores, _, truth, seen = map(torch.from_numpy, problem(seed))
    best = shortlist.shortlist(
        lambda p: iter([scores.T[p]]), seen.nonzero()[:, 0], (~seen).nonzero()[:, 0], 1
    )
    bias = Sweep(best, Truth(truth, seen[truth]), 1).best_bias()
    means = [
        dense.harmonic(*dense.accuracies(scores, truth, seen, b, 1))
        for b in (bias - 0.4, bias + 0.4, *range(-42, 43))
    ]
    assert means[0] == means[1] == max(means)


PAIRS = [["a", "x"], ["a", "y"], ["b", "x"], ["b", "y"]]
SEEN = [True, True, False, False]


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        ([0, 1], {"auc": None, "hm": None, "seen": 50, "unseen": None}),
        ([2, 3], {"auc": None, "hm": None, "seen": None, "unseen": 50}),
        ([0, 3], {"auc": 0, "hm": 0, "seen": 100, "unseen": 0}),
    ],
)
def test_reports_what_is_defined(truth, expected):
    metrics = scen.score([[4.0, 3, 2, 1]] * 2, PAIRS, truth, SEEN)._asdict()
    assert {name: metrics[name] for name in expected} == expected


def test_a_world_without_unseen_candidates_has_plain_accuracy():
    metrics = scen.score([[4.0, 3, 2, 1]] * 2, PAIRS, [0, 1], [True] * 4, bias=0)
    assert (metrics.seen, metrics.accuracy_deployed, metrics.state_unseen_only) == (50, 50, 100)


def test_a_true_pair_that_is_ruled_out_is_wrong():
    assert scen.score([[1, 0, -np.inf, -np.inf]] * 2, PAIRS, [0, 2], SEEN, topk=2).unseen == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [[0, 0, 0, 0], [0, np.nan, 0, 0]]}, "Row 1"),
        ({"truth": [0, 4]}, "from 0 to 3"),
        ({"seen": [True]}, r"`seen` has shape \(1,\)"),
        ({"pairs": [PAIRS[0]] * 4}, "same pair twice"),
        ({"bias": np.nan}, "bias finite"),
    ],
)
def test_bad_matrices_are_named(change, message):
    with pytest.raises(scen.ScenError, match=message):
        scen.score(**{"scores": np.eye(2, 4), "pairs": PAIRS, "truth": [0, 2], "seen": SEEN, **change})


@pytest.mark.parametrize("factor", [1, 1e-6, 1e6])
def test_agrees_with_the_fields_evaluator(shared, factor):
    for name, by_k in json.loads((shared / "evaluator/expected.json").read_text()).items():
        arrays = dict(np.load(shared / f"evaluator/{name}.npz"))
        arrays["scores"] *= factor
        for k in (1, 2, 3):
            metrics = scen.score(**arrays, topk=k)._asdict()
            assert {key: metrics[key] for key in by_k[f"top{k}"]} == pytest.approx(by_k[f"top{k}"], abs=0.1)
