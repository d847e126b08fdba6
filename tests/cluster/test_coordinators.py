import os
import re
import signal

import pytest

from tests.cluster.stack import eventually

pytestmark = pytest.mark.cluster

ENDLESS = ("--set", "train.epochs=100000")


def kill_attempt(cluster, command, attempt):
    def running():
        run = cluster.run(command.flow_run())
        return (run["state_type"], run["run_count"]) == ("RUNNING", attempt) and run

    os.kill(int(command.meanwhile(running)["infrastructure_pid"]), signal.SIGKILL)


def states(cluster, id):
    return [job["state_name"] for job in cluster.jobs(id)]


def test_a_killed_coordinator_goes_on_from_the_checkpoint_and_cancelling_it_stops_its_job(cluster, submit):
    command = submit("train", *ENDLESS)
    id = command.flow_run()
    command.meanwhile(
        lambda: any(key.endswith("/checkpoint.json") for key in cluster.files("store/checkpoints"))
    )
    kill_attempt(cluster, command, 1)

    command.meanwhile(lambda: states(cluster, id) == ["Cancelled", "Running"])
    successor = cluster.jobs(id)[1]["id"]
    command.meanwhile(lambda: any(line.startswith("Resuming") for line in cluster.logs(successor)))

    progress = re.compile(r"^Training \S+: \d+ of 100000, validation .*\d", re.MULTILINE)
    command.meanwhile(lambda: progress.search(command.errors()))
    command.meanwhile(lambda: any(map(progress.match, cluster.logs(successor))))

    cluster.cancel(id)
    assert "ended as Cancelled" in command.refusal()
    eventually(lambda: states(cluster, id) == ["Cancelled", "Cancelled"])
    assert cluster.run(id)["run_count"] == 2


def test_a_coordinator_has_three_attempts(cluster, submit):
    with cluster.no_gpu_free():
        command = submit("train", *ENDLESS)
        for attempt in (1, 2, 3):
            kill_attempt(cluster, command, attempt)
        assert "ended as Crashed" in command.refusal()
    history = cluster.history(command.flow_run())
    assert (history.count("Crashed"), history.count("Resubmitted"), history[-1]) == (3, 2, "Crashed")
