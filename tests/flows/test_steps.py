"""Steps as tasks, jobs in processes, and the requests that waiting costs."""

import logging
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import psutil
import pytest
from prefect import flow
from prefect.client.schemas.actions import LogCreate

from scen.errors import DamagedFileError, ScenError, StorageUnavailableError
from scen_flows import remote, runner
from scen_flows.attempts import Pool, Processes
from scen_flows.fanout import run_all
from scen_flows.following import RunLog
from tests.flows.damaged import damaged_job


@pytest.mark.parametrize(
    ("errors", "calls", "fails"),
    [
        ([StorageUnavailableError] * 4, 5, False),
        ([StorageUnavailableError] * 5, 5, True),
        ([ScenError], 1, True),
        ([StorageUnavailableError, ValueError], 2, True),
    ],
)
def test_only_storage_is_waited_for_and_only_four_times(api, store, monkeypatch, errors, calls, fails):
    monkeypatch.setattr(runner, "RETRY_SECONDS", [0.01] * len(runner.RETRY_SECONDS))
    made = []

    def shaky(_runner):
        made.append(1)
        if len(made) <= len(errors):
            raise errors[len(made) - 1]("away")

    state = flow(lambda: runner.FlowRunner(store.uri).step(shaky), name="shaky")(return_state=True)
    assert (len(made), state.is_failed()) == (calls, fails)


def test_a_slots_process_takes_job_after_job_and_a_damaged_file_keeps_its_class(store, caplog):
    caplog.set_level(logging.INFO)
    damaged = damaged_job(store)
    idle = damaged.model_copy(update={"splits": ()})
    with closing(Processes(store.uri, ["cpu"], 1)) as processes:
        run_all([idle, idle], processes, 1, on_lost=print)
    first, second = (record.process for record in caplog.records if record.name == "scen.jobs")
    assert first == second
    assert not psutil.pid_exists(first)  # It would hold a GPU's memory.

    with pytest.raises(DamagedFileError, match="is damaged"):
        run_all([damaged], Processes(store.uri, ["cpu"], 1), 1, on_lost=print)


def test_eight_long_jobs_cost_twelve_requests_a_minute(api, store, monkeypatch):
    api.create_deployment(api.create_flow_from_name("scen-job"), name="job")
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(remote, "time", clock)
    monkeypatch.setattr(remote.Server, "missing_worker", lambda *_: None)
    pool = Pool(store.uri)
    for slot in range(8):
        pool.start(slot, damaged_job(store))

    pool.wait(range(8))  # A client's first request fetches a token too.
    requests, send = [], pool._server._client._client.send
    monkeypatch.setattr(
        pool._server._client._client, "send", lambda *a, **k: requests.append(1) or send(*a, **k)
    )
    clock.now = 120
    while clock.now < 180:
        assert pool.wait(range(8)) == ["running"] * 8
    assert len(requests) == 12


def test_a_server_that_is_away_is_waited_for_and_a_refusal_is_not(api, monkeypatch):
    monkeypatch.setattr(remote, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: None))
    request = httpx.Request("GET", "http://me:hunter2@127.0.0.1/api")
    replies = [httpx.Response(status, text="Why", request=request) for status in (503, 429, 409)]

    with pytest.raises(ScenError, match=r"^A request to the Prefect server failed \(409: Why\).$"):
        remote.Server().ask(lambda _: replies.pop(0).raise_for_status())


def test_a_log_is_followed_past_a_page_and_a_late_line_is_not_lost(api):
    run, start = api.create_flow_run(flow(lambda: None, name="logged")), datetime.now(UTC)

    def write(numbers):
        fields = {"name": "scen.test", "level": 20, "flow_run_id": run.id}
        api.create_logs(
            [LogCreate(message=str(n), timestamp=start + timedelta(seconds=n), **fields) for n in numbers]
        )
        return list(map(str, numbers))

    log = RunLog(remote.Server(), run.id)
    for numbers in (range(0, 600, 2), [591, 601], []):
        expected = write(numbers) if numbers else []
        assert list(log.new_lines()) == expected
