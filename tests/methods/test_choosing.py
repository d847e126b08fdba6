import pytest
import torch

from scen.calibration.choices import calibrate
from scen.methods.choosing import choose, choose_multiple
from scen.methods.scoring import encode
from scen.methods.standardiser import principal_axes
from tests.problems import problem, train


@pytest.mark.parametrize(("seen", "chosen"), [(range(1, 9), "usual"), (range(4, 9), "other")])
def test_a_modest_gain_counts_only_on_several_unseen_pairs(seen, chosen):
    data = problem(tuple(seen))
    method, scores = train(data=data).best.method, {"usual": 60, "other": 70}
    assert choose(method, data, "it", ["other"], scores.get, "usual") == method.chosen["it"] == chosen
    assert choose(method, data._replace(chosen={"it": 7}), "it", ["other"], None, "usual") == 7


def test_the_multiple_that_validates_best_is_left_in_the_tensor():
    data = problem(tuple(range(4, 9)))
    method, target, term = train(data=data).best.method, torch.zeros(2), torch.tensor([1.0, 3.0])
    words = encode(method, data.val.features)
    choose_multiple(
        method, data, "it", target, (2, -2), usual=-1, encoded=lambda: target[0] * words, term=term
    )
    assert target.tolist() == [2, 6] and method.chosen["it"] == 2


def test_one_unseen_pair_in_validation_holds_back_no_other():
    data = problem((1, 2, 3, 5, 7), noise=2)
    rows = ~torch.isin(data.val.pairs, torch.tensor([4, 6, 8]))
    data = data._replace(val=type(data.val)(*(part[rows] for part in data.val)), val_pairs=(0, 1, 2, 3, 5, 7))
    model = calibrate(train(data=data).trained().method, data)
    assert model.feasible.tolist() == [0, 4, 6, 8] and not model.offsets.any()


def test_principal_axes_keep_the_variance_and_ignore_what_the_rows_lack():
    torch.manual_seed(0)
    rows = torch.randn(50, 3) @ torch.randn(3, 40)
    axes = principal_axes(rows, 8)
    assert int(axes.any(dim=1).sum()) == 3
    projected = rows @ axes.T
    torch.testing.assert_close(
        projected @ projected.T / 8, rows @ rows.T / rows.square().sum(dim=1).mean(), atol=1e-3, rtol=0
    )
