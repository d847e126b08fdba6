import json

import pytest

from scen.errors import ScenError
from scen.results.comparison import compare
from scen.results.summary import summarise_comparison, summarise_members
from scen.results.variants import find_configs, read_members
from scen_flows.cli.commands.results import results
from tests.results.published import (
    as_first_released,
    publish,
    publish_config,
    publish_final,
    publish_members,
    publish_run,
    publish_scores,
)

OLD, NEW = "e" * 16, "f" * 16


def compared(store, *references):
    return compare(store, find_configs(store, references))


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ([1, 2], [9, 9], "better"),
        ([9, 9, 9], [1, 1], "worse"),
        ([4, 4], [5, 5], "no clear difference"),
        ([4], [5], "no clear difference"),
        ([1, 1], [9], "ahead, but one seed cannot tell"),
        ([9], [1, 1], "behind, but one seed cannot tell"),
    ],
)
def test_a_gain_gets_a_verdict(store, first, second, verdict):
    publish_config(store, "a", first)
    publish_config(store, "b", second)
    comparison = compared(store, "a", "b")
    (gain,) = comparison.gains
    assert (gain.verdict, gain.value) == (verdict, 10 * (sum(second) / len(second) - sum(first) / len(first)))
    assert any("luck with seeds" in note for note in comparison.notes) == (1 in (len(first), len(second)))


def test_a_final_model_stands_for_its_held_out_runs_config(store):
    publish_config(store, "a", [1, 2])
    publish_final(store, publish_config(store, "b", [9, 9])[1])
    comparison = compared(store, "a", "z-0")
    assert (comparison.gains, len(comparison.variants[1].runs)) == (compared(store, "a", "b").gains, 2)
    (note,) = comparison.notes
    assert note.startswith("z-0 is a final model")
    assert "those of run b-1" in note


def test_a_comparison_keeps_its_order_and_its_columns(store):
    methods = {"scen": [4, 6], "probe": [5, 8], "compcos": [0, 0]}
    variants = {name: publish_config(store, name, rights, label="all") for name, rights in methods.items()}
    for name, runs in variants.items():
        for run in runs:
            publish_scores(store, run, "val", len(name))
    publish_members(store, "methods", "comparison", variants)
    table = summarise_members(store, "methods")
    assert table.columns[:6] == ["variant", "n", "val_auc", "val_gain", "test_auc", "test_gain"]
    assert [row[:6] for row in table.rows] == [
        ("scen", 2, "4.0 ± 0.0", None, "50.0 ± 14.1", None),
        ("probe", 2, "5.0 ± 0.0", "+1.0 ± 0.0", "65.0 ± 21.2", "+15.0 ± 7.1"),
        ("compcos", 2, "7.0 ± 0.0", "+3.0 ± 0.0", "0.0 ± 0.0", "-50.0 ± 14.1"),
    ]
    paper = summarise_comparison(compare(store, read_members(store, "methods")), "paper").as_dicts()
    assert [(row["config"], row["open AUC"]) for row in paper][:2] == [
        ("scen", "25.0 ± 7.1"),
        ("probe", "32.5 ± 10.6"),
    ]


def test_the_command_gives_programs_numbers_and_people_a_sentence(store, capsys):
    publish_config(store, "a1", [1, 1], label="Theirs")
    publish_config(store, "b1", [9, 9], label="Ours")
    results(["Theirs", "b1-1"], store=store.uri, json=True)
    printed = capsys.readouterr()
    row = json.loads(printed.out)[1]
    assert [row[key] for key in ("variant", "test_gain", "test_gain_sd", "verdict")] == [
        "Ours",
        80,
        0,
        "better",
    ]
    assert [row["gain_low"], row["gain_high"]] == pytest.approx([49.8, 100], abs=0.1)  # 80 ± 2.262 * 13.33
    assert "“Ours” is better than “Theirs”" in printed.err


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (["a1", "z"], "'z' is no label, config id or run id"),
        (["a", "b"], r"'a' matches 2 configs\. Give an id.*: a2 \(on cards, 2026.*a1 \(on shoes, 2026"),
        (["b-0", "b-1"], "Both name config b"),
        (["a2", "b"], "No fair comparison: a2 .* never scored on the same split of the same data"),
    ],
)
def test_what_cannot_be_compared_is_refused(store, references, message):
    publish_config(store, "a1", [1])
    publish_config(store, "a2", [1], dataset="cards", fingerprint=OLD)
    publish_config(store, "b", [1, 1])
    with pytest.raises(ScenError, match=message):
        compared(store, *references)


def test_models_of_two_versions_meet_on_the_images_that_both_scored(store):
    publish_config(store, "old", [2], fingerprint=OLD, on=NEW, pairs=4, test_auc=99)
    publish_config(store, "new", [3, 9])
    comparison = compared(store, "old", "new")
    rows = summarise_comparison(comparison).as_dicts()
    assert [(row["test_auc_exact"], row["test_gain"]) for row in rows] == [
        ("50.0", None),
        ("87.5 ± 17.7", "+37.5"),
    ]
    assert "test_auc" not in rows[0]
    assert "the 10 test images of version ffffff" in comparison.notes[-1]
    as_first_released(store)
    with pytest.raises(ScenError, match=r"scen evaluate RUN DATASET` for new-0, new-1 and old-0"):
        compared(store, "old", "new")


def test_versions_with_no_unseen_image_in_common_are_refused(store):
    answers = [(("red", "hat"), True, ("red", "hat"))]
    publish_scores(store, publish_run(store, "old", fingerprint=OLD), "test", 1, answers, NEW)
    publish_config(store, "new", [3])
    with pytest.raises(ScenError, match="needs images of seen and of unseen pairs that both scored"):
        compared(store, "old", "new")


def test_one_unseen_pair_has_no_interval_and_validation_is_named(store):
    publish_config(store, "a", [0, 0], pairs=1, split="val")
    publish_config(store, "b", [1, 1], pairs=1, split="val")
    comparison = compared(store, "a", "b")
    assert comparison.gains == [("too few pairs to judge", 100, None, None)]
    assert comparison.notes[0].startswith("This is validation")


def test_old_tables_beside_new_ones_say_how_to_get_the_interval(store):
    variants = {"both": publish_config(store, "b", [9]), "classifiers": publish_config(store, "a", [1])}
    publish_members(store, "parts", "ablation", variants)
    as_first_released(store)
    publish_config(store, "b", [9])
    assert summarise_members(store, "parts").rows == [
        ("classifiers", 1, "10.0", None, None, "the baseline"),
        ("both", 1, "90.0", "+80.0", None, "`scen evaluate RUN` gives the interval"),
    ]
    assert compared(store, "a", "b").notes[-1].endswith("Run it for a-0.")


def test_a_study_shows_no_gain_over_itself_or_before_its_final_runs(store):
    publish(store, "trials", "taus", [{"study": "taus"}])
    assert summarise_members(store, "taus").rows == []
    runs = publish_config(store, "a", [4, 5])
    publish_members(store, "taus", "study", {"start": runs, "best": runs})
    assert summarise_members(store, "taus").rows[1] == (
        "best",
        *[None] * 4,
        "the same config as the baseline",
    )
