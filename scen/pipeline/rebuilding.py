"""A command that meets a damaged file starts again."""

import functools
import logging
from collections.abc import Callable

from scen.errors import DamagedFileError
from scen.pipeline.parameters import Outcome

logger = logging.getLogger("scen.steps")


def rebuilding[**P](command: Callable[P, Outcome]) -> Callable[P, Outcome]:
    """A file that turns out damaged stops counting as done, so the same steps again make it anew."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> Outcome:
        met = set()
        while True:
            try:
                return command(*args, **kwargs)
            except DamagedFileError as error:
                if str(error) in met:
                    raise
                met.add(str(error))
                logger.warning("%s Trying that now.", error)

    return run
