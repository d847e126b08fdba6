import pytest
import torch

from scen import acceleration
from scen.acceleration import Linear, linear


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


@pytest.mark.skipif(
    not (acceleration._HAS_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported()),
    reason="oneDNN cannot even emulate bfloat16 here",
)
def test_only_a_layer_that_is_learning_multiplies_in_bfloat16(monkeypatch):
    torch.manual_seed(0)
    layer, inputs = Linear(512, 256), torch.randn(128, 512, requires_grad=True)

    def results():
        output = layer(inputs)
        return [output, *torch.autograd.grad(output.square().sum(), [inputs, *layer.parameters()])]

    monkeypatch.setattr(acceleration, "_HAS_BFLOAT16", False)
    exact = results()
    monkeypatch.setattr(acceleration, "_HAS_BFLOAT16", True)
    for rough, expected in zip(results(), exact, strict=True):
        assert rough.dtype == torch.float32
        assert 1e-4 < (rough - expected).norm() / expected.norm() < 1e-2
    with torch.no_grad():
        assert torch.equal(layer(inputs), exact[0])
    assert torch.equal(linear(inputs, layer.weight, layer.bias), exact[0])
    assert torch.equal(layer.eval()(inputs), exact[0])
    assert torch.equal(layer.train().requires_grad_(False)(inputs), exact[0])
