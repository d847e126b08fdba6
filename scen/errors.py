"""The errors that a user can act on. Anything else is a bug, and keeps its traceback."""


class ScenError(Exception):
    """Bad input or a bad environment. The message names the cause and the remedy."""


class StorageUnavailableError(ScenError):
    """Storage did not answer. The same call may work later, so flows retry it."""


class DamagedFileError(ScenError):
    """A file of the store is lost or damaged. Whatever made it can make it again."""


class DivergedError(ScenError):
    """Training produced a loss or a score that is not finite."""


class MismatchError(ScenError):
    """A model was given data of a kind that it cannot score."""
