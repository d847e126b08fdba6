"""What the stack holds at the moment when it is stopped."""

from typing import NamedTuple

RARELY = "0 0 29 2 *"

_PENDING, _SUBMITTING, _RUNNING = ("PENDING",), ("PENDING", "Submitting"), ("RUNNING",)
# The steps by which a worker and the run's process take it to each state.
_WAYS = {
    "Pending": ("train", [_PENDING]),
    "Cancelling": ("train", [_PENDING, _SUBMITTING, _RUNNING, ("CANCELLING",)]),
    "Crashed": ("stage", [_PENDING, _SUBMITTING, ("CRASHED",)]),
    "Submitting": ("stage", [_PENDING, _SUBMITTING]),
    "Running": ("stage", [_PENDING, _SUBMITTING, _RUNNING]),
    "Scheduled": ("stage", []),
}


class Before(NamedTuple):
    runs: dict[str, str]  # By state.
    schedules: list[dict]


def leave_in_every_state(cluster, dataset):
    runs = {}
    for state, (command, steps) in _WAYS.items():
        # Training would take GPUs from other tests, so it has a dataset on which it fails at once.
        runs[state] = cluster.fill_in(command, dataset={"uri": dataset if command == "stage" else "/nowhere"})
        for step in steps:
            cluster.set_state(runs[state], *step)
        assert cluster.run(runs[state])["state_name"] == state

    # A slot that no run holds.
    limit = cluster.deployment("evaluate")["global_concurrency_limit"]["id"]
    cluster.api("PATCH", f"/v2/concurrency_limits/{limit}", active_slots=1)

    by_hand = {"schedule": {"cron": RARELY}, "parameters": {"dataset": {"uri": "s3://scen/by-hand"}}}
    path = f"/deployments/{cluster.deployment('train')['id']}/schedules"
    cluster.http.post(path, json=[by_hand]).raise_for_status()
    return Before(runs, cluster.deployment("train")["schedules"])
