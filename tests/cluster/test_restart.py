import json
from pathlib import Path

import pytest

from tests.cluster.restart import RARELY
from tests.cluster.stack import eventually

pytestmark = pytest.mark.cluster


def test_a_schedule_from_set_up_and_one_from_the_ui_are_as_they_were(servers, inputs):
    before = {each["parameters"]["dataset"]["uri"]: each for each in servers.before_restart.schedules}
    assert set(before) == {inputs.dataset, "s3://scen/by-hand"}
    after = servers.deployment("train")["schedules"]
    assert [each for each in before.values() if each not in after] == []
    nightly = before[inputs.dataset]
    assert (nightly["active"], nightly["schedule"]["cron"]) == (True, RARELY)
    assert nightly["parameters"]["training"] == {"settings": json.loads(Path(inputs.config).read_text())}


@pytest.mark.parametrize(
    ("state", "ending", "resubmissions"),
    [
        ("Scheduled", "Completed", 0),
        ("Pending", "Failed", 1),  # On its missing dataset, so it did run.
        ("Submitting", "Completed", 1),
        ("Running", "Completed", 1),
        ("Crashed", "Completed", 1),
        ("Cancelling", "Cancelled", 0),
    ],
)
def test_no_run_stays_stuck(cluster, state, ending, resubmissions):
    id = cluster.before_restart.runs[state]
    assert cluster.ending(id)["name"] == ending
    assert cluster.history(id).count("Resubmitted") == resubmissions


def test_no_slot_stays_taken(cluster):
    eventually(
        lambda: (
            not any(limit["active_slots"] for limit in cluster.api("POST", "/v2/concurrency_limits/filter"))
        )
    )
