"""`scen tag`."""

from dataclasses import asdict

from scen.errors import ScenError

from ..options import Launch, OwnMethod, RunName, grouped
from .predict import Choosing, Images

_MOST_CHARACTERS = 100_000  # Prefect takes 512 KiB of parameters.


@grouped
def tag(run: RunName, images: Images, choosing: Choosing, launch: Launch, method: OwnMethod = None) -> None:
    """Predict for the images that a run has not tagged yet, into the table `tags`.

    Example: scen tag production:shop s3://bucket/new --precision 0.9 --submit
    """
    from pydantic import ValidationError

    from scen.pipeline.parameters import Tagging
    from scen.pipeline.tagging import NAMED_PAIRS
    from scen.runs.references import find_run
    from scen.store.store import open_store

    from .. import launching
    from ..parsing import portable

    sources = tuple(portable(uri, launch) for uri in images)
    if sum(map(len, sources)) > _MOST_CHARACTERS:
        raise ScenError(
            f"{len(sources):,} paths are too many. Give their folder, or a text file that lists them."
        )
    pairs = choosing.pairs if choosing.pairs in NAMED_PAIRS else portable(choosing.pairs, launch)
    try:
        tagging = Tagging.model_validate(asdict(choosing) | {"pairs": pairs})
    except ValidationError as error:
        problem = error.errors()[0]
        raise ScenError(f"--{str(problem['loc'][0]).replace('_', '-')}: {problem['msg']}.") from None
    if not launch.submit:  # Before Prefect starts. Workers may see what this machine does not.
        find_run(open_store(launch.store), run)
    launching.run("tag", launch, run=run, images=sources, tagging=tagging, method=method)
