import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, normalize

from scen.calibration.choices import calibrate
from scen.methods.catalog import BUILT_IN, method_class
from scen.methods.data import Examples
from scen.methods.scoring import validate
from scen.methods.standardiser import mean_and_scale
from scen.pairs import Vocabulary
from scen.settings import resolve
from scen.training.trainer import Trainer
from tests.problems import problem

NAMES = {"states": ("Dark.Red", "pale", "wet"), "objects": ("cup", "hat", "toy_car")}
SPOKEN = ("dark red", "pale", "wet", "cup", "hat", "toy car")


def with_text(noise=0.3):
    """A text tower that knows each word's vector. The first four features are an inner layer of noise."""
    data = problem(noise=noise)
    words = torch.randn(6, 10, generator=torch.manual_seed(0))

    def embed_text(prompts):
        return normalize(torch.tensor([[float(word in each) for word in SPOKEN] for each in prompts]) @ words)

    train, val = (
        Examples(torch.cat([torch.randn(len(x), 4), x], dim=1), y) for x, y in (data.train, data.val)
    )
    vocabulary = Vocabulary(**NAMES, seen=data.vocabulary.seen)
    return data._replace(vocabulary=vocabulary, train=train, val=val, output_width=10, embed_text=embed_text)


def fitted(method, data, **settings):
    trainer = Trainer(data, resolve("default", settings, method), 0)
    list(trainer.epochs())
    return trainer.best.method


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_method_names_pairs_that_training_lacks(name):
    data = with_text()
    model = calibrate(fitted(name, data, **{"train.epochs": 2} if name in ("scen", "compcos") else {}), data)
    decision = model.decision("open")
    named = (
        decision.shortlist(model.scorer(data.val.features, "open"), 1).ranked(decision.bias, 1).pairs[:, 0]
    )
    assert (named == data.val.pairs).float().mean() > 0.85


@pytest.mark.parametrize("name", BUILT_IN)
@given(st.lists(st.integers(0, 8), min_size=1, unique=True))
def test_a_pairs_score_does_not_depend_on_the_others(name, pairs):
    data = with_text()
    method = method_class(name)(resolve(method=name), data.vocabulary, data.shape).eval()
    if name == "zero-shot":
        method.start(data)
    encoded = method.encode(data.val.features[:5])
    every = method.score(encoded, torch.arange(9))
    torch.testing.assert_close(
        method.score(encoded, torch.tensor(pairs)), every[:, pairs], atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("penalty", [1.0, 0.01])
def test_the_probe_minimises_the_penalised_loss_on_the_output_alone(penalty):
    data = with_text(noise=2)
    layer = fitted("probe", data, **{"probe.penalty": penalty}).words
    inputs, pairs = data.train.features[:, 4:], data.train.pairs
    logits = layer(inputs)
    loss = cross_entropy(logits[:, :3], pairs // 3) + cross_entropy(logits[:, 3:], pairs % 3)
    (loss + penalty / 2 * (layer.weight * mean_and_scale(inputs)[1]).square().sum()).backward()
    assert max(layer.weight.grad.abs().max(), layer.bias.grad.abs().max()) < 5e-3


def test_the_probes_penalty_is_the_best_on_validation():
    data = with_text(noise=2)
    fixed = [
        validate(fitted("probe", data, **{"probe.penalty": penalty}), data) for penalty in (1, 0.1, 1e-3)
    ]
    assert max(fixed) > min(fixed)
    assert validate(fitted("probe", data), data) >= max(fixed) - 1e-6


def test_zero_shot_says_each_pair_in_the_users_words_and_reads_no_training_image():
    data, said = with_text(), []
    blind = Examples(torch.full_like(data.train.features, torch.nan), data.train.pairs)
    spied = data._replace(
        train=blind, embed_text=lambda prompts: said.extend(prompts) or data.embed_text(prompts)
    )
    assert validate(fitted("zero-shot", spied, **{"zero_shot.prompt": "{object}, {state} {0}"}), data) > 80
    assert said[:3] == ["cup, dark red {0}", "hat, dark red {0}", "toy car, dark red {0}"]
