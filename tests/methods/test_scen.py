from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from scen.methods.data import Examples
from scen.methods.scen import method as scen_method
from scen.settings import resolve
from scen.training.model import Model
from scen.training.step import Step
from tests.problems import SMALL, problem

presets = pytest.mark.parametrize("preset", ["paper", "default"])


def make_step(preset, device="cpu", **settings):
    data, config = problem(), resolve(preset, SMALL | settings)
    data = data._replace(train=Examples(*(part.to(device) for part in data.train)))
    method = scen_method.Scen(config, data.vocabulary, data.shape).to(device)
    method.start(data)
    return Step(
        Model(method).to(device), data.train.pairs, data.train.features.__getitem__, config.train
    ), method


def losses_of(step, method):
    return SimpleNamespace(**method.losses(step.batch(torch.arange(32))))


def reached(loss, method):
    names, parameters = zip(
        *(each for each in method.named_parameters() if each[1].requires_grad), strict=True
    )
    gradients = torch.autograd.grad(loss, parameters, allow_unused=True, retain_graph=True)
    return {
        name.removeprefix("model.").split(".")[0]
        for name, gradient in zip(names, gradients, strict=True)
        if gradient is not None and gradient.any()
    }


@presets
def test_each_term_reaches_the_networks_that_it_should(preset):
    step, method = make_step(preset)
    losses = losses_of(step, method)
    assert reached(losses.state_contrast, method) == {"state_encoder"}
    assert reached(losses.object_contrast, method) == {"object_encoder"}
    assert reached(losses.adversarial, method) >= {"generator", "state_encoder", "object_encoder"}
    assert reached(losses.reclassification, method) == reached(losses.classifier, method) | {"generator"}
    assert reached(losses.discriminator, method) == {"discriminator"}


@presets
def test_the_discriminator_follows_only_its_own_loss_and_the_others_only_the_total(preset):
    step, method = make_step(preset)
    torch.manual_seed(1)
    losses = losses_of(step, method)
    critic, others = (
        list(method.discriminator.parameters()),
        [*method.model.parameters(), *method.generator.parameters()],
    )
    expected = [
        *torch.autograd.grad(losses.discriminator, critic),
        *torch.autograd.grad(losses.total, others),
    ]
    torch.manual_seed(1)
    step(torch.arange(32))
    torch.testing.assert_close([parameter.grad for parameter in critic + others], expected)


@presets
def test_a_step_in_bfloat16_is_near_the_exact_one_and_keeps_float32_weights(preset, monkeypatch):
    gradients = []
    for has_it in (False, True):  # PyTorch emulates it.
        monkeypatch.setattr("scen.training.precision.has_bfloat16", lambda _, has_it=has_it: has_it)
        torch.manual_seed(0)
        step, method = make_step(preset)
        step(torch.arange(32))
        gradients.append(torch.cat([each.grad.flatten() for each in method.model.parameters()]))
    exact, rough = gradients
    assert rough.dtype == torch.float32
    assert 1e-4 < (rough - exact).norm() / exact.norm() < 0.1


def test_multiplying_the_last_layers_together_changes_no_logit_or_gradient():
    model, inputs = make_step("paper")[1].model, torch.randn(32, 10)
    assert model.training and not model.config.dropout

    def results(logits):
        return [*logits, *torch.autograd.grad(torch.cat(logits).square().sum(), model.parameters())]

    torch.testing.assert_close(results(model.classify(inputs)), results(model.eval().classify(inputs)))


@pytest.mark.parametrize(("axes", "noise", "expected"), [(6, 0.5, 0.5), (6, 0, 0), (None, 0.5, 0)])
def test_training_adds_noise_along_the_principal_axes_alone(axes, noise, expected):
    step, method = make_step("default", **{"model.axes": axes, "model.noise": noise})
    given = []
    method.model.state_encoder[0].register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    losses_of(step, method)
    clean = method.model.prepare(problem().train.features[:32])
    assert float((given[0] - clean).std()) == pytest.approx(expected, abs=0.1)
    method.eval().encode(problem().train.features[:32])
    assert torch.equal(given[-1], clean)


def test_the_total_is_the_papers():
    step, method = make_step("paper-mit-states")
    x = losses_of(step, method)
    expected = 0.1 * (x.state_contrast + x.object_contrast + x.classifier) + 0.5 * (
        x.adversarial + x.reclassification
    )
    torch.testing.assert_close(x.total, expected)


def test_virtual_features_are_labelled_with_the_lent_state_and_the_anchors_object(monkeypatch):
    step, method = make_step("paper")
    data, calls, lent = problem(), [], []
    method.generator.register_forward_pre_hook(lambda _, prototypes: lent.extend(prototypes))
    monkeypatch.setattr(
        scen_method, "classifier_loss", lambda *args, smoothing: calls.append(args) or args[0].sum()
    )
    losses_of(step, method)
    features, pairs = data.train.features[:32], data.train.pairs[:32]
    lenders = torch.cdist(lent[0], method.model.state_encoder(features)).argmin(dim=1)
    assert (lenders != torch.arange(32)).all()
    torch.testing.assert_close(lent[1], method.model.object_encoder(features))
    assert [labels.tolist() for labels in calls[1][2:]] == [
        (pairs[lenders] // 3).tolist(),
        (pairs % 3).tolist(),
    ]


@presets
def test_both_spaces_share_their_negatives(preset, monkeypatch):
    masks = []
    monkeypatch.setattr(
        scen_method, "contrastive_loss", lambda h, _, mask, temperature: masks.append(mask) or h.sum()
    )
    losses_of(*make_step(preset, **{"contrast.negatives": 3}))
    assert torch.equal(*masks)
    assert masks[0].sum(dim=1).tolist() == [3] * 32


class StrayTensors(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.stray = 0, []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.calls += 1
        self.stray += [
            function for x in tree_leaves((args, result)) if isinstance(x, torch.Tensor) and x.is_cpu
        ]
        return result


@presets
def test_the_step_never_waits_for_the_device(preset):
    """A meta tensor has no values, so reading one, or a shape that depends on one, raises."""
    step, _ = make_step(preset, "meta", **{"model.linear": False})  # That is fitted before the steps.
    step.optimisers = []  # Fused AdamW is PyTorch's, and has no meta kernel.
    with StrayTensors() as watch:
        step(torch.arange(32, device="meta"))
    assert watch.calls > 100
    assert watch.stray == []


def test_a_layer_that_a_subclass_adds_is_trained_by_the_total():
    class WithHead(scen_method.Scen):
        def __init__(self, *given):
            super().__init__(*given)
            self.head = torch.nn.Linear(10, 1)

        def losses(self, batch):
            losses = super().losses(batch)
            return losses | {"total": losses["total"] + self.head(batch.features).square().mean()}

    data, config = problem(), resolve("default", SMALL | {"train.weight_decay": 0})
    method = WithHead(config, data.vocabulary, data.shape)
    method.start(data)
    before = method.head.weight.detach().clone()
    Step(Model(method), data.train.pairs, data.train.features.__getitem__, config.train)(torch.arange(32))
    assert (method.head.weight != before).all()
