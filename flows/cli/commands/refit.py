"""`scen refit`."""

from ..options import Launch, OwnMethod, RunName, grouped


@grouped
def refit(run: RunName, launch: Launch, method: OwnMethod = None) -> None:
    """Train a run's recipe on every labelled image, and make that `latest`.

    Example: scen refit latest
    """
    from .. import launching

    launching.run("refit", launch, run=run, method=method)
