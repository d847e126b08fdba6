import torch
from hypothesis import given
from hypothesis import strategies as st

from scen.methods.scen.sampling import PositivePool, draw_negatives

# Few rows over several words, so that many a state or object has one image or one partner.
pairs = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12)


@given(pairs)
def test_positives_are_the_other_rows_with_the_anchors_label(rows):
    torch.manual_seed(0)
    for labels in zip(*rows, strict=True):
        pool = PositivePool(torch.tensor(labels))
        for anchor, label in enumerate(labels):
            others = {row for row, each in enumerate(labels) if each == label and row != anchor}
            assert set(pool.draw(torch.full((300,), anchor)).tolist()) == (others or {anchor})


@given(pairs, st.integers(1, 14))
def test_negatives_differ_in_state_and_object_and_number_k_if_they_can(rows, k):
    torch.manual_seed(0)
    chosen = draw_negatives(*torch.tensor(rows).T, k)
    for (state, object_), marks in zip(rows, chosen, strict=True):
        irrelevant = {row for row, (s, o) in enumerate(rows) if s != state and o != object_}
        assert set(marks.nonzero()[:, 0].tolist()) <= irrelevant
        assert marks.sum() == min(k, len(irrelevant))


def test_draws_are_uniform():
    torch.manual_seed(0)
    positives = PositivePool(torch.zeros(5)).draw(torch.full((8000,), 2)).bincount() / 8000
    assert torch.allclose(positives, torch.tensor([0.25, 0.25, 0, 0.25, 0.25]), atol=0.02)
    negatives = sum(draw_negatives(torch.arange(5), torch.arange(5), 1).float() for _ in range(2000)) / 2000
    assert torch.allclose(negatives, (1 - torch.eye(5)) / 4, atol=0.04)
