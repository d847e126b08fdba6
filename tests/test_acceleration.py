import pytest
import torch

from scen import acceleration
from scen.acceleration import linear


@pytest.mark.parametrize("quick_mkl", [False, True])
def test_gives_pytorchs_values_and_gradients(quick_mkl, monkeypatch):
    monkeypatch.setattr(acceleration, "_HAS_QUICK_MKL", quick_mkl)
    torch.manual_seed(0)
    arguments = [torch.randn(shape, requires_grad=True) for shape in ((2, 65, 130), (257, 130), (257,))]
    upstream = torch.randn(2, 65, 257)
    results = []
    for function in (linear, torch.nn.functional.linear):
        output = function(*arguments)
        results.append([output, *torch.autograd.grad(output, arguments, upstream)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
