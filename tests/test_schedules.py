import pytest
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse

from infra.schedules import _updated, describe, nightly_runs, subject_of


@pytest.mark.parametrize(
    ("paused", "parameters", "said"),
    [
        (False, {"dataset": {"uri": "s3://b/x"}}, "Scheduled: train s3://b/x (0 2 * * *)"),
        (True, {"dataset": {"uri": "s3://b/x"}}, "Paused: train s3://b/x (0 2 * * *)"),
        (False, {}, "Will fail: train (0 2 * * *). Give the schedule its dataset as parameters."),
    ],
)
def test_set_up_says_whether_a_schedule_will_run(paused, parameters, said):
    deployment = DeploymentResponse.model_construct(
        name="train",
        paused=paused,
        parameters={"store": "s3://b/s"},
        parameter_openapi_schema={"required": ["dataset", "store"]},
    )
    assert (
        describe(deployment, DeploymentSchedule(schedule={"cron": "0 2 * * *"}, parameters=parameters))
        == said
    )


def test_naming_a_subject_again_changes_only_what_is_given(monkeypatch):
    settings = {
        "SCEN_NIGHTLY_DATASET": "s3://b/shop",
        "SCEN_NIGHTLY_PROMOTE": "true",
        "SCEN_TAG_IMAGES": "s3://b/new/",
        "SCEN_TAG_RUN": "production:shop",
        "SCEN_TAG_PRECISION": "0.9",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    training, tagging = nightly_runs()
    assert training.parameters == {"dataset": {"uri": "s3://b/shop"}, "training": {"promote": True}}
    old = {"run": "latest", "images": ["s3://b/new"], "tagging": {"topk": 1, "precision": 0.5}}
    assert subject_of(DeploymentSchedule(schedule={"cron": "0 2 * * *"}, parameters=old)) == tagging.subject
    assert _updated(old, tagging.parameters) == {
        "run": "production:shop",
        "images": ["s3://b/new"],
        "tagging": {"topk": 1, "precision": 0.9},
    }
