import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scen.datasets.source import Source
from scen.errors import ScenError
from scen.pipeline.parameters import Search, Tagging, Training
from scen_flows import pipelines
from scen_flows.forms import checked, reworded
from tests.support import ROOT


def test_whitespace_goes_and_a_blank_field_is_left_out():
    typed = Source(uri=" s3://bucket/photos\n", name="  ", columns={"state ": " Colour"})
    assert checked(typed) == Source(uri="s3://bucket/photos", columns={"state": "Colour"})


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (Source(uri="cards"), "`dataset.uri`: 'cards' is a relative path"),
        (Source(uri="~/cards"), "relative path"),
        (Source(uri=" "), "`dataset.uri` is empty"),
        (Source(uri="/cards", images="photos"), "`dataset.images`"),
        (Source(uri="/cards", features="f.npz"), "`dataset.features`"),
        (Source(uri="/cards", allowed_pairs="pairs.txt"), "`dataset.allowed_pairs`"),
        (Source(uri="s3://key:secret@bucket/cards"), "cannot hold credentials"),
        (Training(settings={"features": {"backbone": "./weights"}}), "'./weights' is a relative path"),
        (Tagging(pairs="pairs.txt"), "`tagging.pairs`"),
        (Search(study="first"), "SCEN_STUDY_STORAGE"),
    ],
)
def test_what_workers_cannot_use_is_refused(typed, message):
    with pytest.raises(ScenError, match=message):
        checked(typed)


@pytest.mark.parametrize(
    ("message", "in_form"),
    [
        ("Give --name with letters.", "Give `dataset.name` with letters."),
        ("Leave them out with --max-skipped 3.", "Leave them out with `dataset.max_skipped` = 3."),
        ("as in --column state=colour.", 'as in `dataset.columns` = {"state": "colour"}.'),
        ("`--force` trains afresh.", "`training.force` trains afresh."),
        ("The file red--name.jpg, or --unknown", "The file red--name.jpg, or --unknown"),
    ],
)
def test_options_become_fields(message, in_form):
    assert reworded(message) == in_form


@given(st.lists(st.sampled_from(["--name", "--devices", "--set", "a.b=c", "3", "word", "--study."])))
def test_rewording_twice_changes_nothing_more(words):
    once = reworded(" ".join(words))
    assert reworded(once) == once


def test_every_option_that_the_pipeline_names_has_a_field():
    rooms = ("datasets", "features", "pipeline", "search")
    text = "".join(path.read_text() for room in rooms for path in (ROOT / "scen" / room).rglob("*.py"))
    options = set(re.findall(r"(?<=[ `\"])--[a-z][a-z-]+", text))
    assert len(options) > 5
    assert [option for option in options if reworded(option) == option] == []


@pytest.mark.parametrize(
    "name",
    ["stage", "train", "compare", "ablate", "search", "evaluate", "refit", "promote", "tag", "publish"],
)
def test_every_field_has_help(name):
    schema = getattr(pipelines, name).parameters.model_dump()
    sections = [schema, *schema["definitions"].values()]
    fields = {name: field for section in sections for name, field in section["properties"].items()}
    assert [name for name, field in fields.items() if not ({"description", "$ref"} & set(field))] == []
