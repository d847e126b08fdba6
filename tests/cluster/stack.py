"""A running cluster, as a user meets it: commands, and the server's API."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import boto3
import httpx

from tests.support import ROOT

PATIENCE = 600  # Seconds. Only a broken cluster takes this long.


def eventually(condition):
    """Slower than `wait_until`, since most conditions cost the server a query."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {PATIENCE} s"
        time.sleep(0.5)
    return result


class Cluster:
    def __init__(self, folder, environment):
        self.folder, self.environment = folder, environment
        self.children = []
        self.http = httpx.Client(
            base_url=environment["PREFECT_API_URL"],
            auth=tuple(environment["PREFECT_API_AUTH_STRING"].split(":")),
            timeout=PATIENCE,
            limits=httpx.Limits(max_keepalive_connections=0),  # The server drops idle ones without notice.
        )
        self.s3 = boto3.client(
            "s3",
            endpoint_url=environment["AWS_ENDPOINT_URL"],
            aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        )

    def start(self, module, *arguments, **settings):
        log = self.folder / "logs" / f"command-{len(self.children)}.log"
        self.children.append(Command([module, *arguments], log, self.environment | settings))
        return self.children[-1]

    def scen(self, *arguments, **settings):
        return self.start("scen_flows", *arguments, "--json", **settings)

    def query(self, sql, **settings):
        return self.scen("query", sql, **settings).json()

    def set_up(self, **settings):
        return self.start("infra.setup", **settings).output()

    def upload(self, folder, prefix):
        for path in folder.iterdir():
            self.s3.put_object(Bucket="scen", Key=f"{prefix}/{path.name}", Body=path.read_bytes())
        return f"s3://scen/{prefix}"

    def files(self, prefix=""):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket="scen", Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", ())]

    def api(self, method, path, **body):
        response = self.http.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def deployment(self, name):
        return self.api("GET", f"/deployments/name/scen-{name}/{name}")

    def fill_in(self, command, name=None, **parameters):
        """Start a deployment, as its form does."""
        path = f"/deployments/{self.deployment(command)['id']}/create_flow_run"
        return self.api("POST", path, parameters=parameters, **({"name": name} if name else {}))["id"]

    def fire(self, command, slug):
        """Move a schedule to a few seconds from now, and wait for the run that the server makes."""
        deployment = self.deployment(command)
        (schedule,) = (each for each in deployment["schedules"] if str(each["slug"]).startswith(slug))
        path = f"/deployments/{deployment['id']}/schedules/{schedule['id']}"

        def scheduled_in(seconds):
            at = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=seconds)
            self.api("PATCH", path, schedule={"cron": f"{at:%M %H %d %m * %S}", "timezone": "UTC"})
            eventually(lambda: datetime.now(UTC) > at)
            return self.runs(expected_start_time={"after_": at.isoformat(), "before_": at.isoformat()})

        # A busy scheduler can miss a moment that is so near.
        (run,) = next(filter(None, map(scheduled_in, (5, 10, 30, 90))))
        assert run["auto_scheduled"]
        return run["id"]

    def ending(self, id):
        eventually(lambda: self.run(id)["state_type"] in ("COMPLETED", "FAILED", "CANCELLED"))
        return self.run(id)["state"]

    def history(self, id):
        return [state["name"] for state in self.http.get(f"/flow_run_states/?flow_run_id={id}").json()]

    def run(self, id):
        return self.api("GET", f"/flow_runs/{id}")

    def runs(self, **wanted):
        return self.api("POST", "/flow_runs/filter", flow_runs=wanted, sort="EXPECTED_START_TIME_ASC")

    def jobs(self, parent):
        return self.runs(parent_flow_run_id={"any_": [parent]})

    def logs(self, *ids):
        rows = self.api("POST", "/logs/filter", logs={"flow_run_id": {"any_": ids}})
        return [row["message"] for row in rows]

    def set_state(self, id, type, name=None):
        return self.api(
            "POST", f"/flow_runs/{id}/set_state", state={"type": type, "name": name or type.title()}
        )

    def cancel(self, id):
        self.set_state(id, "CANCELLING")

    @contextmanager
    def no_gpu_free(self):
        """Coordinators wait for their jobs, at no cost."""
        self.api("PATCH", "/work_pools/gpu", is_paused=True)
        try:
            yield
        finally:
            waiting = {"type": {"any_": ["SCHEDULED"]}}
            for job in self.runs(deployment_id={"any_": [self.deployment("job")["id"]]}, state=waiting):
                self.cancel(job["id"])
            self.api("PATCH", "/work_pools/gpu", is_paused=False)


class Command:
    def __init__(self, arguments, log, environment):
        self._log = log
        with log.open("w") as errors, log.with_suffix(".out").open("w") as output:
            command = [sys.executable, "-m", *map(str, arguments)]
            self.process = subprocess.Popen(
                command, cwd=ROOT, env=os.environ | environment, stdout=output, stderr=errors
            )

    def errors(self):
        return self._log.read_text()

    def meanwhile(self, condition):
        """Wait for something that can only happen while this command runs."""

        def met():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, self.errors()
            return result

        return eventually(met)

    def await_text(self, text):
        self.meanwhile(lambda: text in self.errors() + self._log.with_suffix(".out").read_text())

    def flow_run(self):
        self.await_text("It goes on if you stop this command.")
        return self.errors().partition("Submitted flow run ")[2].partition(".")[0]

    def output(self):
        assert self.process.wait(PATIENCE) == 0, self.errors()
        return self._log.with_suffix(".out").read_text()

    def json(self):
        return json.loads(self.output())

    def refusal(self):
        assert self.process.wait(PATIENCE) == 2, self.errors()
        assert "Traceback" not in self.errors()
        return self.errors().rpartition("Error: ")[2].strip()

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)
