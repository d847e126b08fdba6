"""Runs that are started as the UI's forms start them."""

import json
from pathlib import Path

import pytest

from tests.cluster.stack import eventually

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def forms(cluster, inputs):
    """The deployments' defaults become a tiny model, since the real one needs a download."""
    training = {"settings": json.loads(Path(inputs.config).read_text())}
    before = [cluster.deployment(name) for name in ("train", "compare", "ablate", "search")]
    for each in before:
        cluster.api(
            "PATCH", f"/deployments/{each['id']}", parameters=each["parameters"] | {"training": training}
        )
    yield cluster
    for each in before:
        cluster.api("PATCH", f"/deployments/{each['id']}", parameters=each["parameters"])


def test_the_required_fields_are_enough_and_a_typed_name_stays(forms, inputs):
    ids = [
        forms.fill_in("stage", dataset={"uri": f" {inputs.dataset}\n"}),
        forms.fill_in("train", "first-try", dataset={"uri": inputs.dataset}),
        forms.fill_in("evaluate", run="latest:tiny "),
        forms.fill_in("publish"),
    ]
    assert [forms.ending(id)["name"] for id in ids] == ["Completed"] * 4, forms.logs(*ids)
    assert forms.run(ids[1])["name"] == "first-try"


def test_the_required_fields_take_the_long_flows_to_their_jobs(forms, inputs):
    def has_job(id, wanted):
        assert forms.run(id)["state_type"] != "FAILED", forms.logs(id)
        return any(wanted.items() <= job["parameters"]["job"].items() for job in forms.jobs(id))

    dataset = {"uri": inputs.dataset}
    with forms.no_gpu_free():
        first_jobs = {
            forms.fill_in("ablate", dataset=dataset): {"kind": "train", "seed": 2},
            forms.fill_in("compare", dataset=dataset): {},
            forms.fill_in("search", dataset=dataset, search={"study": "form"}): {"kind": "search"},
        }
        eventually(lambda: all(has_job(id, job) for id, job in first_jobs.items()))
        for id in first_jobs:
            forms.cancel(id)
        assert [forms.ending(id)["name"] for id in first_jobs] == ["Cancelled"] * 3


def test_mistakes_are_refused_in_the_forms_words(cluster, inputs):
    relative = cluster.fill_in("stage", dataset={"uri": inputs.dataset}, store="scen/store")
    nameless = cluster.fill_in("stage", dataset={"uri": inputs.dataset, "name": "???"})
    assert "`store`: 'scen/store' is a relative path" in cluster.ending(relative)["message"]
    assert "`dataset.name`" in cluster.ending(nameless)["message"]
    assert not [line for line in cluster.logs(relative, nameless) if "--name" in line or "Traceback" in line]
