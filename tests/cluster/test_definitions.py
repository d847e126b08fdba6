"""What can be checked with no server."""

import json
import os
import subprocess

import pytest
from prefect.utilities.templating import apply_values

from infra import settings
from infra.schedules import nightly_runs
from infra.workers import device_settings, visible_gpus, working_gpus
from scen.errors import ScenError
from tests.support import ROOT

pytestmark = pytest.mark.cluster

PASSWORDS = {"SCEN_PREFECT_PASSWORD": "one", "SCEN_S3_PASSWORD": "two", "SCEN_POSTGRES_PASSWORD": "three"}


def compose_config(passwords):
    command = [
        "docker-compose",
        "--env-file",
        os.devnull,
        "-f",
        "infra/compose.yaml",
        "config",
        "--format=json",
    ]
    return subprocess.run(command, cwd=ROOT, env=os.environ | passwords, capture_output=True, text=True)


def test_compose_binds_to_loopback_with_authentication():
    config = json.loads(compose_config(PASSWORDS).stdout)
    services = config["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", ())] == [
        "127.0.0.1"
    ] * 3
    assert services["prefect"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"] == "scen:one"
    assert services["gpu-workers"]["environment"]["PREFECT_API_AUTH_STRING"] == "scen:one"
    assert (
        json.loads(config["configs"]["s3"]["content"])["identities"][0]["credentials"][0]["secretKey"]
        == "two"
    )
    assert services["prefect"]["build"]["context"] == str(ROOT)


def test_compose_passes_its_settings_on_and_lets_services_stop():
    services = json.loads(compose_config(PASSWORDS | {"SCEN_POOL_WIDTH": "3", "SCEN_CUDA": "cu126"}).stdout)[
        "services"
    ]
    assert services["cpu-worker"]["environment"]["SCEN_POOL_WIDTH"] == "3"
    assert services["prefect"]["build"]["args"] == {"CUDA": "cu126"}
    assert {each["stop_grace_period"] for each in services.values()} == {"1m0s"}


@pytest.mark.parametrize("name", PASSWORDS)
def test_compose_has_no_default_password(name):
    done = compose_config(PASSWORDS | {name: ""})
    assert done.returncode and name in done.stderr


def test_a_kubernetes_job_gets_a_gpu_a_cache_and_shared_memory():
    template = json.loads((ROOT / "infra" / "kubernetes.json").read_text())
    defaults = {name: each.get("default") for name, each in template["variables"]["properties"].items()}
    pod = apply_values(template["job_configuration"], defaults)["job_manifest"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": 1, "memory": "16Gi"}
    assert pod["containers"][0]["resources"]["requests"] == {"cpu": "4"}
    assert (pod["serviceAccountName"], pod["imagePullSecrets"]) == ("default", [])
    assert [toleration["key"] for toleration in pod["tolerations"]] == ["nvidia.com/gpu"]
    assert pod["volumes"] == [
        {"name": "cache", "persistentVolumeClaim": {"claimName": "scen-cache"}},
        {"name": "shared-memory", "emptyDir": {"medium": "Memory", "sizeLimit": "4Gi"}},
    ]


@pytest.mark.parametrize(("devices", "pinned"), [(None, ["4", "6", "7"]), ("0,2", ["4", "7"])])
def test_each_worker_sees_one_of_the_visible_gpus(monkeypatch, devices, pinned):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    expected = [{"SCEN_DEVICES": "cuda", "CUDA_VISIBLE_DEVICES": gpu} for gpu in pinned]
    assert device_settings(devices, visible_gpus()) == expected


@pytest.mark.parametrize(("devices", "message"), [(None, "shows no GPU"), ("1", "There is no GPU 1")])
def test_a_missing_gpu_is_refused(devices, message):
    with pytest.raises(ScenError, match=message):
        device_settings(devices, [])


def test_no_worker_is_started_on_a_gpu_that_does_not_work(capsys):
    assert working_gpus(["GPU-absent"]) == []
    assert "on the device GPU-absent. There is no GPU 0" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SCEN_STORE", "", "Set SCEN_STORE"),
        ("SCEN_STORE", "here", "Workers cannot find SCEN_STORE"),
        ("SCEN_NIGHTLY_DATASET", "s3://key:secret@bucket/photos", "cannot hold credentials"),
        ("SCEN_NIGHTLY_CRON", "at night", "is no schedule"),
        ("SCEN_NIGHTLY_TIMEZONE", "Atlantis", "is no schedule"),
        ("SCEN_TAG_IMAGES", "photos", "Workers cannot find SCEN_TAG_IMAGES"),
        ("SCEN_TAG_RUN", "", "Set SCEN_TAG_RUN"),
        ("SCEN_TAG_PRECISION", "90", "SCEN_TAG_PRECISION is '90'.*or equal to 1"),
        ("SCEN_TAG_CRON", "at night", "Give SCEN_TAG_CRON"),
        ("SCEN_GPU_POOL", "cpu", "must differ"),
        ("SCEN_LOST_SECONDS", "30", "from 45 up"),
    ],
)
def test_a_bad_setting_is_refused(monkeypatch, name, value, message):
    monkeypatch.setenv("SCEN_STORE", "s3://bucket/scen")
    monkeypatch.setenv("SCEN_TAG_IMAGES", "s3://bucket/new")
    monkeypatch.setenv("SCEN_TAG_RUN", "production:shop")
    monkeypatch.setenv(name, value)
    with pytest.raises(ScenError, match=message):
        settings.placeholders()
        nightly_runs()
