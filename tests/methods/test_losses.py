"""Each loss against its equation, written out one number at a time."""

from math import exp, log
from statistics import fmean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scen.methods.scen import losses

seeds = st.integers(0, 10**6)


def cosine(a, b):
    return float(a @ b / (a.norm() * b.norm()))


def cross_entropy(logits, true, smoothing=0.0):
    each = [-log(exp(logit) / sum(map(exp, logits))) for logit in logits]
    return (1 - smoothing) * each[true] + smoothing * fmean(each)


@given(seeds, st.integers(1, 6), st.floats(0.05, 2))
def test_contrastive_loss(seed, batch, tau):
    anchors, positives = torch.randn(2, batch, 5, generator=torch.manual_seed(seed)).double()
    negatives = torch.rand(batch, batch) < 0.5
    terms = []
    for h, positive, chosen in zip(anchors, positives, negatives, strict=True):
        pull = exp(cosine(h, positive) / tau)
        terms.append(-log(pull / (pull + sum(exp(cosine(h, other) / tau) for other in anchors[chosen]))))
    assert float(losses.contrastive_loss(anchors, positives, negatives, temperature=tau)) == pytest.approx(
        fmean(terms)
    )


def test_anchors_without_negatives_give_no_loss_and_no_nan():
    anchors = torch.randn(3, 4, generator=torch.manual_seed(0), requires_grad=True)
    loss = losses.contrastive_loss(anchors, anchors, torch.zeros(3, 3, dtype=torch.bool), temperature=0.01)
    loss.backward()
    assert loss.item() == 0
    assert not anchors.grad.any()


@given(seeds, st.sampled_from([0, 0.1]))
def test_classifier_losses(seed, smoothing):
    by_state, by_object = (
        torch.randn(4, 3, generator=torch.manual_seed(seed)).double(),
        torch.randn(4, 5).double(),
    )
    seen = torch.randperm(15)[:7].sort().values
    places = torch.randint(7, (4,))
    pairs = seen[places]
    rows = list(zip(by_state.tolist(), by_object.tolist(), pairs.tolist(), places.tolist(), strict=True))

    separate = fmean(
        cross_entropy(s, pair // 5, smoothing) + cross_entropy(o, pair % 5, smoothing)
        for s, o, pair, _ in rows
    )
    assert float(
        losses.classifier_loss(by_state, by_object, pairs // 5, pairs % 5, smoothing=smoothing)
    ) == pytest.approx(separate)
    joint = fmean(
        cross_entropy([s[p // 5] + o[p % 5] for p in seen], place, smoothing) for s, o, _, place in rows
    )
    assert float(losses.joint_loss(by_state, by_object, seen, places, smoothing=smoothing)) == pytest.approx(
        joint
    )


@given(seeds)
def test_adversarial_losses(seed):
    real, virtual = torch.randn(2, 6, generator=torch.manual_seed(seed)).double()
    d_real, d_virtual = ([1 / (1 + exp(-logit)) for logit in logits.tolist()] for logits in (real, virtual))
    expected = -fmean(log(d) for d in d_real) - fmean(log(1 - d) for d in d_virtual)
    assert float(losses.discriminator_loss(real, virtual)) == pytest.approx(expected)
    assert float(losses.adversarial_loss(virtual)) == pytest.approx(-fmean(log(d) for d in d_virtual))


def both_joint_losses(seed, scale):
    torch.manual_seed(seed)
    logits = [(scale * torch.randn(9, count)).requires_grad_() for count in (5, 7)]
    seen, places = torch.randperm(35)[:8].sort().values, torch.randint(8, (9,))
    plain = losses.joint_loss(*logits, seen, places, smoothing=0)
    dense = losses.dense_joint_loss(*logits, seen, seen[places] // 7, seen[places] % 7)
    return [(loss, *torch.autograd.grad(loss, logits)) for loss in (plain, dense)]


@given(st.integers(0, 1000), st.sampled_from([0.1, 3, 40]))
def test_the_dense_joint_loss_has_the_same_value_and_gradients(seed, scale):
    torch.testing.assert_close(*both_joint_losses(seed, scale), atol=1e-4, rtol=1e-4)


@given(st.integers(0, 1000))
def test_wild_logits_never_flatter_the_dense_joint_loss(seed):
    (plain, *_), dense = both_joint_losses(seed, 1e4)
    assert all(each.isfinite().all() for each in dense)
    assert dense[0] >= 0.9999 * plain
