from scen.datasets.dataset import Version
from scen.pipeline.jobs import EvaluateJob


def damaged_job(store):
    """A job that meets a damaged file at once."""
    store.location.write("runs/0123456789ab-0.json", b"torn")
    dataset = Version(name="tiny", fingerprint="0" * 16)
    return EvaluateJob(run_id="0123456789ab-0", dataset=dataset, splits=("val",))
