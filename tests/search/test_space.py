import pytest

from scen.errors import ScenError
from scen.search.space import parse_space
from scen.settings import resolve


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_default_space_holds_the_starting_config(preset):
    config = resolve(preset)
    assert parse_space(None, config).first_params() == {
        "contrast.tau_state": config.contrast.tau_state,
        "contrast.tau_object": config.contrast.tau_object,
        "contrast.negatives": config.contrast.negatives,
        "loss.beta": config.loss.beta,
        "loss.contrast": config.loss.contrast,
    }


def test_a_space_has_ranges_choices_and_pins():
    spec = {"train": {"epochs": 4, "batch_size": {"low": 8, "high": 64}}, "features.size": [64, "96"]}
    space = parse_space(spec, resolve())
    assert space.config_at({}).train.epochs == 4
    assert space.first_params() == {"train.batch_size": 64, "features.size": 64}
    assert type(space.distributions()["train.batch_size"]).__name__ == "IntDistribution"
    assert [config.features.size for config in space.feature_variants()] == [None, 64, 96]
    assert type(space).model_validate_json(space.model_dump_json()) == space


def test_pins_alone_narrow_the_default_space():
    assert "loss.beta" not in (varied := parse_space({"loss.beta": 0}, resolve()).varied)
    assert len(varied) == 4


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"loss.bta": [1, 2]}, "Did you mean 'loss.beta'"),
        ({"loss.beta": {"low": 1, "high": 0}}, "low under high"),
        ({"loss.beta": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"loss.beta": {"min": 0}}, "neither"),
        ({"contrast.tau_state": {"low": -1, "high": 1}}, "greater than 0"),
        ({"features.size": {"low": 64, "high": 128}}, "list of choices"),
    ],
)
def test_a_bad_space_is_explained(spec, message):
    with pytest.raises(ScenError, match=message):
        parse_space(spec, resolve())


def test_the_first_trial_takes_the_nearest_choice():
    spec = {"model.hidden": [128, 1024, 320], "contrast.positives": ["dataset", "batch"]}
    assert parse_space(spec, resolve()).first_params() == {"model.hidden": 320, "contrast.positives": "batch"}
