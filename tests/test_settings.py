import pytest

from scen.devices import parse_devices
from scen.errors import ScenError
from scen.settings import parse_setting, read_settings, resolve


@pytest.mark.parametrize(
    ("preset", "beta", "epochs"),
    [
        ("paper", 0.1, 100),
        ("paper-mit-states", 0.5, 800),
        ("paper-ut-zappos", 0.1, 500),
        ("paper-cgqa", 0.1, 1000),
    ],
)
def test_the_papers_settings(preset, beta, epochs):
    config = resolve(preset)
    assert (config.loss.alpha, config.loss.beta, config.train.epochs) == (0.1, beta, epochs)
    assert (config.train.learning_rate, config.train.batch_size, config.contrast.negatives) == (4e-5, 128, 10)


def test_files_may_be_nested_or_dotted_and_values_may_be_text(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "\ufefftrain:\r\n  learning_rate: 1e-3\r\nloss.beta: 0.5\r\n", encoding="utf-8"
    )
    settings = read_settings(str(tmp_path / "c.yaml")) | dict(
        map(parse_setting, ["features.size=null", "train.epochs = 7"])
    )
    config = resolve("paper", settings)
    assert (config.train.learning_rate, config.loss.beta, config.features.size, config.train.epochs) == (
        1e-3,
        0.5,
        None,
        7,
    )


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("papr", {}, "Choose from default, fast, paper"),
        ("paper", {"epochs": 1}, "Did you mean 'train.epochs'"),
        ("paper", {"train.epochs": 0}, "train.epochs = 0"),
        ("paper", {"loss.beta": "nan"}, "finite"),
    ],
)
def test_mistakes_are_named(preset, settings, message):
    with pytest.raises(ScenError, match=message):
        resolve(preset, settings)


def test_numbers_name_gpus():
    assert parse_devices("0, 2,cpu") == ["cuda:0", "cuda:2", "cpu"]
    with pytest.raises(ScenError, match="'tpu' is not a device"):
        parse_devices("tpu")
