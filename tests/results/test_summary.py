import json

import pytest

from scen.datasets.dataset import Dataset, Version
from scen.errors import ScenError
from scen.pairs import Vocabulary
from scen.results.formats import render
from scen.results.summary import summarise, summarise_runs
from scen.settings import presets, resolve
from tests.results.published import publish_final, publish_members, publish_run, publish_scores


def test_seeds_are_grouped_and_sorted_by_validation_within_a_version(store):
    publish_run(store, "a", 0, val_auc=10, test_auc=9, test_hm=20)
    publish_run(store, "a", 1, val_auc=12, test_auc=5, test_hm=22)
    publish_run(store, "a", 2, val_auc=14)
    publish_run(store, "b", 0, {"train.epochs": 3, "contrast.tau_state": 0.123456}, val_auc=13, test_auc=1)
    publish_run(store, "c", 0, {"features.backbone": "siglip"}, preset="paper")
    publish_run(store, "d", 0, val_auc=2, fingerprint="e" * 16, day=2, backbone="imported")
    summary = summarise(store)
    assert summary.columns == ["dataset", "config_id", "recipe", "n", "val_auc", "test_auc", "test_hm"]
    assert summary.rows == [
        ("shoes@eeeeee", "d", "default, imported features", 1, "2.0", None, None),
        ("shoes@ffffff", "b", "default, epochs=3, tau_state=0.123", 1, "13.0", "1.0", None),
        ("shoes@ffffff", "a", "default", 3, "12.0 ± 2.0", "7.0 ± 2.8 (n=2)", "21.0 ± 1.4 (n=2)"),
        ("shoes@ffffff", "c", "paper, backbone=siglip", 1, None, None, None),
    ]


def test_programs_get_numbers(store):
    for seed, (val_auc, test_auc) in enumerate([(10.25, 9), (12.25, None), (14.25, None)]):
        publish_run(store, "a", seed, val_auc=val_auc, test_auc=test_auc)
    publish_run(store, "b", val_auc=1)
    numbers = summarise(store, audience="program")
    assert numbers.columns[4:10] == [
        "val_auc",
        "val_auc_sd",
        "val_auc_n",
        "test_auc",
        "test_auc_sd",
        "test_auc_n",
    ]
    assert [row[4:10] for row in numbers.rows] == [(12.25, 2, 3, 9, None, 1), (1, None, 1, None, None, 0)]


def test_a_config_file_that_spells_out_another_preset_is_named_after_it(store):
    publish_run(store, "a", 0, {**presets()["paper"], "train.epochs": 7})
    assert summarise(store).as_dicts()[0]["recipe"] == "paper, epochs=7"


@pytest.mark.parametrize(
    ("preset", "settings", "name"),
    [
        ("fast", {}, "fast"),
        ("default", {"features.backbone": "resnet18"}, "default, backbone=resnet18"),
        ("default", {"tune.enabled": True}, "default, tuned"),
        ("fast", {"tune.enabled": True, "tune.epochs": 9}, "fast, tuned, tune.epochs=9"),
        ("default", {"tune.epochs": 9}, "default"),
        ("fast", {"method": "probe"}, "probe, fast's features"),
    ],
)
def test_a_recipe_names_what_shaped_the_run(store, preset, settings, name):
    publish_run(store, "a", 0, settings, preset=preset, method=settings.get("method"))
    assert summarise(store).as_dicts()[0]["recipe"] == name


@pytest.mark.parametrize(("backbone", "name"), [("resnet18", "fast"), ("siglip", "fast, backbone=siglip")])
def test_an_earlier_releases_default_is_named_fast(store, backbone, name):
    config = resolve("fast", {"features.backbone": backbone})
    stored = config.model_dump(exclude={"method": True, "tune": True, "model": {"axes", "linear", "noise"}})
    publish_run(store, "a", config=json.dumps(stored), preset="default")
    assert summarise(store).as_dicts()[0]["recipe"] == name


def test_one_dataset_can_be_chosen_and_unscored_columns_are_left_out(store):
    publish_run(store, "a", val_auc=1, test_auc=1)
    publish_run(store, "b", val_auc=2, dataset="cards")
    assert summarise(store, "cards").rows == [("cards", "b", "default", 1, "2.0")]
    with pytest.raises(ScenError, match=r"no run on 'card'.*cards, shoes"):
        summarise(store, "card")


def test_an_ablation_row_is_named_in_place_of_its_switches(store):
    run = publish_run(store, "a", 0, {"loss.beta": 0, "loss.contrast": 0.77})
    publish_members(store, "study", "study", {"best": [run]})
    assert summarise(store).as_dicts()[0]["recipe"] == "default, beta=0, contrast=0.77"
    publish_members(store, "parts", "ablation", {"contrastive": [run]})
    assert summarise(store).as_dicts()[0]["recipe"] == "default, ablation: contrastive, contrast=0.77"


def test_a_benchmark_shows_its_published_figures_and_which_rows_share_their_features(store):
    states, objects = (tuple(f"{index:03}" for index in range(count)) for count in (115, 245))
    seen = tuple(sorted({index % 115 * 245 + index % 245 for index in range(1262)}))
    version = Version(name="shoes", fingerprint="f" * 16)
    dataset = Dataset(
        version=version,
        vocabulary=Vocabulary(states=states, objects=objects, seen=seen),
        pairs={"val": seen, "test": seen},
        allowed=None,
        imported=False,
        splits={},
        notes=(),
        samples="",
    )
    store.write(version.key, dataset)
    publish_run(store, "a", val_auc=3)
    publish_run(store, "b", val_auc=2, preset="paper-mit-states")
    publish_run(store, "c", val_auc=1, preset="paper", backbone="imported")
    publish_run(store, "d", 0, {"tune.enabled": True}, val_auc=0, preset="paper")
    assert [row[2:] for row in summarise(store).rows] == [
        ("default", 1, "3.0", None, None, "no"),
        ("paper-mit-states", 1, "2.0", None, None, "yes"),
        ("paper, imported features", 1, "1.0", None, None, "unknown"),
        ("paper, tuned", 1, "0.0", None, None, "no"),
        ("published for MIT-States", None, None, "5.3", "18.4", None),
    ]


def test_the_table_after_training_holds_only_those_runs_on_their_own_dataset(store):
    for seed, auc in [(0, 10), (1, 14), (10, 99)]:
        run = publish_run(store, "a", seed)
        publish_scores(store, run, "val", auc)
        publish_scores(store, run, "val", 77, fingerprint="e" * 16)
    publish_scores(store, publish_run(store, "a", 0), "test", 8)
    summary = summarise_runs(store, ["a-0", "a-1"])
    assert summary.columns == [
        "split",
        "world",
        "seeds",
        "auc",
        "hm",
        "seen",
        "unseen",
        "auc_exact",
        "accuracy_deployed",
    ]
    assert [row[:7] for row in summary.rows] == [
        ("val", "closed", 2, "12.0 ± 2.8", "40.0 ± 0.0", "80.0 ± 0.0", "60.0 ± 0.0"),
        ("val", "open", 2, "6.0 ± 1.4", "40.0 ± 0.0", "40.0 ± 0.0", "30.0 ± 0.0"),
        ("test", "closed", 1, "8.0", "40.0", "80.0", "60.0"),
        ("test", "open", 1, "4.0", "40.0", "40.0", "30.0"),
    ]


def test_a_final_model_is_no_seed_and_no_row(store):
    runs = [publish_run(store, "a", seed, val_auc=auc) for seed, auc in enumerate([10, 12])]
    publish_run(store, "b", val_auc=1)
    publish_final(store, runs[1])
    summary = summarise(store)
    assert summary.columns[-1] == "final_model"
    assert [row[3:] for row in summary.rows] == [(2, "11.0 ± 1.4", "z-0"), (1, "1.0", None)]


def test_a_final_model_shows_its_held_out_runs_figures_unless_it_was_scored_on_other_data(store):
    run = publish_run(store, "a")
    publish_scores(store, run, "test", 8)
    publish_scores(store, publish_final(store, run), "test", 77, fingerprint="e" * 16)
    for fingerprint, expected in [
        (None, ("8.0", "a-0")),
        ("f" * 16, ("8.0", "a-0")),
        ("e" * 16, ("77.0", None)),
    ]:
        first = summarise_runs(store, ["z-0"], fingerprint).as_dicts()[0]
        assert (first["auc"], first.get("held_out_run")) == expected


def test_a_paper_gets_labels_and_both_worlds(store):
    for config_id, auc, label in [("a", 30, "Ours"), ("b", 20, None), ("c", 10, None)]:
        publish_scores(
            store,
            publish_run(store, config_id, val_auc=auc, test_auc=auc, test_hm=40, label=label),
            "test",
            auc,
        )
    assert render(summarise(store, audience="paper"), "markdown").splitlines()[::2] == [
        "| dataset | split | config | seeds | closed seen | closed unseen | closed HM | closed AUC "
        "| open seen | open unseen | open HM | open AUC |",
        "| shoes | test | Ours | 1 | 80.0 | 60.0 | 40.0 | 30.0 | 40.0 | 30.0 | 40.0 | 15.0 |",
        "| shoes | test | default (c) | 1 | 80.0 | 60.0 | 40.0 | 10.0 | 40.0 | 30.0 | 40.0 | 5.0 |",
    ]
    first = summarise(store, audience="program").as_dicts()[0]
    assert [first[key] for key in ("recipe", "label", "method", "test_open_auc")] == [
        "Ours",
        "Ours",
        "scen",
        15,
    ]
