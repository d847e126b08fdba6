"""A Prefect server for the length of one command.

Prefect's own temporary server starts only once the client is imported, writes to our terminal, loses the last
task records, and survives a killed parent. This is the same application on the same database, without those.
"""

import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType

from filelock import FileLock

from scen.errors import ScenError

from .children import start_child

logger = logging.getLogger("scen.server")

_LOG = "scen-server.log"
_OUR_SETTINGS = (
    "PREFECT_HOME",
    "PREFECT_LOGGING_HANDLERS",
    "PREFECT_LOGGING_TO_API_WHEN",
    "PREFECT_CLOUD_ENABLE",
)


@contextmanager
def embedded_server() -> Iterator[None]:
    """Its database is in Prefect's home if that can be used, and else lasts as long as the command."""
    from prefect.settings import get_current_settings, temporary_settings

    home = get_current_settings().home.absolute()
    with ExitStack() as cleanup:
        if not (url := _start(home, cleanup)):
            why = f"see {home / _LOG}" if _is_writable(home) else "it cannot be written"
            logger.warning("Prefect keeps no record of this run: its home cannot be used (%s).", why)
            home = Path(cleanup.enter_context(TemporaryDirectory(prefix="scen-prefect-")))
            if not (url := _start(home, cleanup)):
                raise ScenError(f"The embedded Prefect server did not start:\n{(home / _LOG).read_text()}")

        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        cleanup.enter_context(
            temporary_settings({"api.url": url, "home": home, "client.server_version_check_enabled": False})
        )
        cleanup.callback(APILogWorker.drain_all, timeout=10)
        cleanup.callback(EventsWorker.drain_all, timeout=10)
        yield


def forget_prefect_settings() -> None:
    """Make Prefect, when it is next imported, see no profile and none of the user's variables."""
    for name in list(os.environ):
        if name.startswith("PREFECT_") and not name.startswith(_OUR_SETTINGS):
            del os.environ[name]
    os.environ.update(PREFECT_PROFILES_PATH=os.devnull, PREFECT_SERVER_ANALYTICS_ENABLED="false")


def _is_writable(home: Path) -> bool:
    with suppress(OSError):
        home.mkdir(0o700, parents=True, exist_ok=True)
        files = [*home.glob("prefect.db*"), *home.glob("scen-server.*")]
        return all(os.access(path, os.W_OK) for path in (home, *files))
    return False


def _start(home: Path, cleanup: ExitStack) -> str | None:
    """The server's URL, if it starts."""
    if not _is_writable(home):
        return None
    (home / _LOG).touch()  # It is read even if the server dies before it writes.
    ready, sender = Pipe(duplex=False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        cleanup.callback(_stop, start_child(_serve, listener, home, sender))
    sender.close()

    from . import pipelines  # noqa: F401  Imported while the server starts.

    with suppress(EOFError):
        return url if ready.recv() else None
    return None


def _stop(server: BaseProcess) -> None:
    server.terminate()
    server.join(10)
    server.kill()


def _serve(listener: socket.socket, home: Path, ready: Connection) -> None:
    with (home / _LOG).open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.chdir(home)  # Prefect also takes settings from files in the working folder.
    forget_prefect_settings()
    os.environ.update(
        PREFECT_HOME=str(home), PREFECT_UI_ENABLED="false", PREFECT_API_BLOCKS_REGISTER_ON_START="false"
    )

    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with FileLock(home / "scen-server.lock"):  # Two first starts would both create the database.
                await super().startup(sockets)
            ready.send(self.started)

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            if sig != signal.SIGINT:  # After Ctrl-C, the flow still has to report its end here.
                super().handle_exit(sig, frame)

    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="warning", lifespan="on")
    Server(config).run([listener])
