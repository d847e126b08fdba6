import json

import httpx
import pytest

from tests.cluster.restart import RARELY
from tests.support import ROOT

pytestmark = pytest.mark.cluster

CLOCKS = {"updated", "last_polled", "status", "active_slots"}


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(item) for key, item in value.items() if key not in CLOCKS}
    return sorted(map(timeless, value), key=str) if isinstance(value, list) else value


def everything(cluster):
    kinds = ("work_pools", "deployments", "automations", "v2/concurrency_limits")
    return {kind: cluster.api("POST", f"/{kind}/filter") for kind in kinds}


def test_another_set_up_changes_nothing_but_what_an_old_release_left(servers):
    def automation(*tags):
        trigger = {"type": "event", "posture": "Reactive", "expect": ["their.event"]}
        fields = {"name": "scen-lost-worker", "trigger": trigger, "actions": [{"type": "do-nothing"}]}
        return servers.api("POST", "/automations/", tags=tags, **fields)

    theirs, train = automation(), servers.deployment("train")
    servers.api("PATCH", "/work_pools/gpu", description="Edited by the team.")
    before = everything(servers)
    automation("scen")  # This and an empty schedule are what release 0.1.0 left.
    empty = {"slug": "nightly", "schedule": {"cron": RARELY}, "parameters": {"dataset": {"uri": ""}}}
    servers.http.post(f"/deployments/{train['id']}/schedules", json=[empty]).raise_for_status()
    servers.set_up(SCEN_STORE=train["parameters"]["store"])
    after = everything(servers)

    assert timeless(after) == timeless(before)
    assert [each["id"] for each in after["automations"]] == [theirs["id"]]
    assert servers.api("GET", "/work_pools/gpu")["description"] == "Edited by the team."
    ours = {
        each["name"]: (each["work_pool_name"], each["global_concurrency_limit"]["limit"])
        for each in after["deployments"]
        if each["tags"] == ["scen"]
    }
    assert ours == {
        **dict.fromkeys(["stage", "search", "ablate", "compare", "refit", "promote", "tag"], ("cpu", 2)),
        **dict.fromkeys(["train", "evaluate"], ("cpu", 4)),
        "publish": ("cpu", 1),
        "job": ("gpu", 32),
    }


def test_a_teams_own_kubernetes_pool_is_used_as_it_is(servers):
    template = json.loads((ROOT / "infra" / "kubernetes.json").read_text())
    pool = servers.api("POST", "/work_pools/", name="a100", type="kubernetes", base_job_template=template)
    try:
        servers.set_up(SCEN_GPU_POOL="a100")
        assert servers.deployment("job")["work_pool_name"] == "a100"
        assert servers.api("GET", "/work_pools/a100")["base_job_template"] == pool["base_job_template"]
    finally:
        servers.api("PATCH", f"/deployments/{servers.deployment('job')['id']}", work_pool_name="gpu")


def test_someone_elses_deployment_with_one_of_our_names_is_not_replaced(servers):
    ours = servers.deployment("publish")
    servers.api("PATCH", f"/deployments/{ours['id']}", entrypoint="theirs.py:publish")
    try:
        assert "scen-publish/publish is not SCEN's" in servers.start("infra.setup").refusal()
        assert servers.deployment("publish")["entrypoint"] == "theirs.py:publish"
    finally:
        servers.api("PATCH", f"/deployments/{ours['id']}", entrypoint=ours["entrypoint"])


def test_the_servers_want_their_passwords(servers):
    assert httpx.post(f"{servers.environment['PREFECT_API_URL']}/flows/filter").status_code == 401
    assert httpx.get(f"{servers.environment['AWS_ENDPOINT_URL']}/scen").status_code == 403
    assert (servers.folder / "env").stat().st_mode & 0o077 == 0


def test_a_second_cluster_in_the_same_folder_is_refused(servers):
    assert "already running" in servers.start("infra.native", "--folder", servers.folder).refusal()
