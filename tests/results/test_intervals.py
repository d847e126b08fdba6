from typing import NamedTuple

import numpy as np
import pytest
import torch

from scen.evaluation.curve import Sweep, Truth
from scen.evaluation.shortlist import shortlist
from scen.results.intervals import Images, Seeds, exact_aucs, margin


def sweep(turning_biases, is_seen):
    """The evaluator's own sweep over two candidates, one seen and one not."""
    scores = torch.from_numpy(np.stack([turning_biases, np.zeros(len(is_seen))]))
    best = shortlist(lambda pairs: iter([scores[pairs]]), torch.tensor([0]), torch.tensor([1]), 1)
    return Sweep(best, Truth(torch.from_numpy(~is_seen).long(), torch.from_numpy(is_seen)), 1)


def sampled_auc(biases, is_seen):
    seen, unseen = biases[is_seen], biases[~is_seen]
    gaps = np.sort(unseen[np.isfinite(unseen)])
    at = np.append(gaps[:: max(len(gaps) // 20, 1)], 1e9)[:, None]
    return 100 * np.trapezoid((seen >= at).mean(axis=1), (unseen < at).mean(axis=1))


class World(NamedTuple):
    """Two configs that are equally good. Each float is the standard deviation of one kind of luck."""

    unseen_pairs: int = 30
    seeds: int = 3
    pair: float = 0.3  # A config's, with a pair.
    seed: float = 0.05
    seed_and_image: float = 0.3
    tail: float = 0.3  # Of the logarithm of a pair's size.

    def draw(self, rng):
        sizes = np.ceil(12 * rng.lognormal(0, self.tail, 20 + self.unseen_pairs)).astype(int)
        pairs = np.repeat(np.arange(len(sizes)), sizes)
        images = Images(pairs, pairs < 20)
        ease = 0.7 + rng.normal(0, 0.7, len(sizes))[pairs] + rng.normal(0, 1, len(pairs))
        configs = []
        for _ in range(2):
            lead = ease + rng.normal(0, self.pair, len(sizes))[pairs] + rng.normal(0, 0.2, len(pairs))
            lead = lead + rng.normal(0, self.seed, (self.seeds, 1))
            lead += rng.normal(0, self.seed_and_image, lead.shape)
            biases = np.where(images.is_seen, 1, -1) * np.where(lead < -1, -np.inf, lead)
            configs.append(Seeds(np.array([sampled_auc(row, images.is_seen) for row in biases]), biases))
        return *configs, images


WORLDS = {
    "ordinary": World(),
    "four unseen pairs": World(unseen_pairs=4),
    "a handful with a long tail": World(unseen_pairs=6, tail=1),
    "seeds matter most": World(pair=0, seed=0.3),
    "only noise": World(pair=0, seed=0, seed_and_image=0.8),
    "no randomness": World(seeds=2, seed=0, seed_and_image=0),
}


@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_the_interval_holds_the_true_gain_about_95_times_in_100(world):
    rng = np.random.default_rng(0)
    draws = [world.draw(rng) for _ in range(200)]
    held = [abs(two.aucs.mean() - one.aucs.mean()) <= margin(one, two, images) for one, two, images in draws]
    assert 0.91 <= np.mean(held) <= 0.99


def test_both_aucs_here_are_the_evaluators():
    is_seen = np.arange(300) < 120
    biases = np.random.default_rng(0).normal(is_seen * 1.0)
    swept = sweep(biases, is_seen)
    assert exact_aucs(biases[None], Images(np.arange(300), is_seen)) == pytest.approx(
        [float(swept.exact().area)]
    )
    assert sampled_auc(biases, is_seen) == pytest.approx(float(swept.standard().area))


def test_a_margin_worked_by_hand():
    """The second config mends one of three unseen pairs: gains of 100, 0 and 0, and t = 4.303."""
    images = Images(np.arange(5), np.arange(5) < 2)
    first = Seeds(np.zeros(1), np.array([[1, 1, np.inf, np.inf, np.inf]]))
    second = Seeds(np.array([100 / 3]), np.array([[1, 1, 0, np.inf, np.inf]]))
    assert margin(first, second, images) == pytest.approx(4.303 * 100 / 3, rel=1e-3)
    assert margin(second, second, images) == 0
