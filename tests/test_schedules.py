import pytest
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse

from infra.schedules import describe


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
