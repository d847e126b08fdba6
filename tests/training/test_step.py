import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from scen.errors import DivergedError
from scen.pairs import Vocabulary
from scen.settings import resolve
from scen.training import step as steps
from scen.training.data import Rows, TrainingData
from scen.training.loop import Trainer
from scen.training.step import Networks, Step

presets = pytest.mark.parametrize("preset", ["paper", "default"])
SMALL = {
    "model.hidden": 24,
    "model.width": 12,
    "train.batch_size": 32,
    "train.epochs": 4,
    "train.min_steps": 2,
}


def problem(seen=(1, 2, 3, 5, 6, 7)):
    torch.manual_seed(0)
    words = torch.randn(6, 10)

    def rows(ids):
        pairs = torch.tensor(ids).repeat(8)
        return Rows(words[pairs // 3] + words[3 + pairs % 3] + torch.randn(len(pairs), 10), pairs)

    vocabulary = Vocabulary(states=tuple("abc"), objects=tuple("xyz"), seen=seen)
    return TrainingData(vocabulary, rows(seen), rows(range(9)), tuple(range(9)))


def make_step(preset, device="cpu", **settings):
    data, config = problem(), resolve(preset, SMALL | settings)
    networks = Networks(10, data.vocabulary, config).to(device)
    return Step(networks, Rows(*(part.to(device) for part in data.train)), data.vocabulary, config), networks


def reached(loss, networks):
    names, parameters = zip(*networks.named_parameters(), strict=True)
    gradients = torch.autograd.grad(loss, parameters, allow_unused=True, retain_graph=True)
    return {
        name.removeprefix("model.").split(".")[0]
        for name, gradient in zip(names, gradients, strict=True)
        if gradient is not None and gradient.any()
    }


@presets
def test_each_term_reaches_the_networks_that_it_should(preset):
    step, networks = make_step(preset)
    losses = step.losses(torch.arange(32))
    assert reached(losses.state_contrast, networks) == {"state_encoder"}
    assert reached(losses.object_contrast, networks) == {"object_encoder"}
    assert reached(losses.adversarial, networks) >= {"generator", "state_encoder", "object_encoder"}
    assert reached(losses.reclassification, networks) == reached(losses.classifier, networks) | {"generator"}
    assert reached(losses.discriminator, networks) == {"discriminator"}


@presets
def test_the_discriminator_follows_only_its_own_loss_and_the_others_only_the_total(preset):
    step, networks = make_step(preset)
    torch.manual_seed(1)
    losses = step.losses(torch.arange(32))
    critic, players = (
        list(networks.discriminator.parameters()),
        [*networks.model.parameters(), *networks.generator.parameters()],
    )
    expected = [
        *torch.autograd.grad(losses.discriminator, critic),
        *torch.autograd.grad(losses.total, players),
    ]
    torch.manual_seed(1)
    step(torch.arange(32))
    torch.testing.assert_close([parameter.grad for parameter in critic + players], expected)


def test_the_total_is_the_papers():
    step, _ = make_step("paper-mit-states")
    x = step.losses(torch.arange(32))
    expected = 0.1 * (x.state_contrast + x.object_contrast + x.classifier) + 0.5 * (
        x.adversarial + x.reclassification
    )
    torch.testing.assert_close(x.total, expected)


def test_virtual_features_are_labelled_with_the_lent_state_and_the_anchors_object(monkeypatch):
    step, networks = make_step("paper")
    data, calls, lent = problem(), [], []
    networks.generator.register_forward_pre_hook(lambda _, prototypes: lent.extend(prototypes))
    monkeypatch.setattr(
        steps, "classifier_loss", lambda *args, smoothing: calls.append(args) or args[0].sum()
    )
    step.losses(torch.arange(32))
    features, pairs = data.train.features[:32], data.train.pairs[:32]
    lenders = torch.cdist(lent[0], networks.model.state_encoder(features)).argmin(dim=1)
    assert (lenders != torch.arange(32)).all()
    torch.testing.assert_close(lent[1], networks.model.object_encoder(features))
    assert [labels.tolist() for labels in calls[1][2:]] == [
        (pairs[lenders] // 3).tolist(),
        (pairs % 3).tolist(),
    ]


@presets
def test_both_spaces_share_their_negatives(preset, monkeypatch):
    masks = []
    monkeypatch.setattr(
        steps, "contrastive_loss", lambda h, _, mask, temperature: masks.append(mask) or h.sum()
    )
    make_step(preset, **{"contrast.negatives": 3})[0].losses(torch.arange(32))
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
    step, _ = make_step(preset, "meta")
    step.optimisers = []  # Fused AdamW is PyTorch's, and has no meta kernel.
    with StrayTensors() as watch:
        step(torch.arange(32, device="meta"))
    assert watch.calls > 100
    assert watch.stray == []


def train(preset, seed=0, data=None, **settings):
    trainer = Trainer(data or problem(), resolve(preset, SMALL | settings), seed)
    list(trainer.epochs())
    return trainer


@presets
def test_one_seed_gives_one_result(preset):
    first, again, other = (train(preset, seed).best_model().state_dict() for seed in (3, 3, 4))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["state_classifier.weight"], other["state_classifier.weight"])


@presets
def test_a_restored_trainer_ends_where_an_unbroken_one_does(preset):
    first, second = (Trainer(problem(), resolve(preset, SMALL), 0) for _ in range(2))
    next(first.epochs())
    second.restore(first.state(), first.history)
    list(second.epochs())
    torch.testing.assert_close(second.state(), train(preset).state(), rtol=0, atol=0)


def test_the_best_epoch_is_kept(monkeypatch):
    merits = iter([1.0, 5.0, 2.0, 3.0, 1.0, 5.0])
    monkeypatch.setattr(Trainer, "_validate", lambda _: (None, next(merits)))
    long, short = train("paper"), train("paper", **{"train.epochs": 2})
    assert long.best_epoch == 2
    torch.testing.assert_close(
        long.best_model().state_dict(), short.best_model().state_dict(), rtol=0, atol=0
    )


@presets
@pytest.mark.parametrize("seen", [(0,), (0, 1, 2), (0, 4, 8)], ids=["one pair", "one state", "one partner"])
def test_thin_data_trains_to_finite_weights(preset, seen):
    trainer = train(preset, data=problem(seen))
    assert all(tensor.isfinite().all() for tensor in trainer.state().values())


def test_divergence_is_an_error_that_names_the_remedy():
    with pytest.raises(DivergedError, match="learning_rate"):
        train("paper", **{"train.learning_rate": 1e30})
