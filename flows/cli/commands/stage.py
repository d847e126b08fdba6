"""`scen stage`."""

from ..options import Dataset, Launch, Staging, grouped


@grouped
def stage(dataset: Dataset, staging: Staging, launch: Launch) -> None:
    """Check a dataset, split it if need be, and copy it into the store.

    Example: scen stage photos/labels.xlsx --column state=Colour
    """
    from .. import launching, parsing

    launching.run("stage", launch, dataset=parsing.source(dataset, staging, launch))
