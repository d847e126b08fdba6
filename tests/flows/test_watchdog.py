"""The watchdog's decisions, on a real server and a clock of our own."""

import uuid

import pytest
from prefect import states
from prefect.client.schemas.actions import WorkPoolCreate

from flows import heartbeat
from infra.watchdog import Watchdog


@pytest.fixture
def wait(api):
    """The watchdog looks now, and again after so many seconds."""
    clock = [0]
    watchdog = Watchdog(lambda: clock[0])

    def wait(seconds):
        watchdog.look()
        clock[0] += seconds
        watchdog.look()

    return wait


@pytest.fixture
def taken(api):
    """A run that a worker of this type has taken."""
    deployments = []

    def taken(pool_type):
        name = uuid.uuid4().hex
        api.create_work_pool(WorkPoolCreate(name=name, type=pool_type))
        limits = {"env": {"SCEN_LOST_SECONDS": "120", "SCEN_POD_WAIT_SECONDS": "3600"}}
        flow = api.create_flow_from_name(name)
        deployments.append(
            api.create_deployment(flow, name=name, tags=["scen"], work_pool_name=name, job_variables=limits)
        )
        id = api.create_flow_run_from_deployment(deployments[-1]).id
        api.set_flow_run_state(id, states.Pending())
        return id

    yield taken
    for deployment in deployments:
        api.delete_deployment(deployment)


def test_a_run_is_lost_only_when_its_heartbeat_stops(api, wait, taken):
    api.set_flow_run_state(id := taken("process"), states.Running())
    for beat in range(3):
        api.update_flow_run_labels(id, {heartbeat.LABEL: beat})
        wait(100)
    assert api.read_flow_run(id).state.is_running()
    wait(20)
    assert api.read_flow_run(id).state.message == "Its worker was silent for 120 s."


def test_a_coordinator_that_never_starts_has_three_attempts_too(api, wait, taken):
    id = taken("process")
    for after in ("Resubmitted", "Resubmitted", "Crashed"):
        api.set_flow_run_state(id, states.Pending())
        wait(240)
        wait(10)
        assert api.read_flow_run(id).state_name == after


def test_two_watchdogs_at_the_same_moment_spend_one_attempt(api, taken, monkeypatch):
    api.set_flow_run_state(id := taken("process"), states.Crashed())
    clock = [0]
    first, second = (Watchdog(lambda: clock[0]) for _ in range(2))
    first.look()
    second.look()
    clock[0] += 10
    change = second._client.set_flow_run_state
    monkeypatch.setattr(second._client, "set_flow_run_state", lambda *a, **k: first.look() or change(*a, **k))
    second.look()
    assert [state.name for state in api.read_flow_run_states(id)].count("Resubmitted") == 1


def test_a_pod_may_wait_long_but_not_for_ever(api, wait, taken):
    id = taken("kubernetes")
    wait(3599)
    assert api.read_flow_run(id).state.is_pending()
    wait(1)
    state = api.read_flow_run(id).state
    assert state.is_failed()
    assert "Its pod did not start in 3600 s" in state.message
