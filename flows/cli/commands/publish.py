"""`scen publish`."""

from ..options import Launch, grouped


@grouped
def publish(launch: Launch) -> None:
    """Write whatever the tables lack of the store's finished runs.

    Example: scen publish --store s3://bucket/scen
    """
    from scen.runs.references import require_runs
    from scen.store.store import open_store

    from .. import launching

    require_runs(open_store(launch.store))
    launching.run("publish", launch)
