"""A Prefect server for the length of one command.

Prefect's own temporary server starts only once the client is imported, writes to our terminal, loses the last
task records, and survives a killed parent. This is the same application on the same database, without those.
"""

import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from types import FrameType

from filelock import FileLock

from scen.errors import ScenError

from .children import start_child


@contextmanager
def prefect_api() -> Iterator[None]:
    """Make sure that there is a Prefect API: the one in the user's settings, or else our own."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    if settings.api.url:
        _require_server()
        yield
        return

    settings.home.mkdir(parents=True, exist_ok=True)
    log = settings.home / "scen-server.log"
    ready, sender = Pipe(duplex=False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        server = start_child(_serve, listener, log, sender)
    sender.close()
    try:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_URL, temporary_settings

        from . import pipelines  # noqa: F401  Imported while the server starts.

        try:
            ready.recv()
        except EOFError:
            raise ScenError(f"The embedded Prefect server did not start. Its log is {log}.") from None
        with temporary_settings({PREFECT_API_URL: url}):
            try:
                yield
            finally:
                EventsWorker.drain_all(timeout=10)
                APILogWorker.drain_all(timeout=10)
    finally:
        server.terminate()
        server.join(10)
        server.kill()


def _require_server() -> None:
    from prefect import get_client

    if error := get_client(sync_client=True).api_healthcheck():
        raise ScenError(
            f"The Prefect server at PREFECT_API_URL does not answer ({type(error).__name__}). "
            "Start it, or unset PREFECT_API_URL to run without one."
        )


def _serve(listener: socket.socket, log: Path, ready: Connection) -> None:
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.update(PREFECT_UI_ENABLED="false", PREFECT_API_BLOCKS_REGISTER_ON_START="false")

    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with FileLock(log.with_suffix(".lock")):  # Two first starts would both create the database.
                await super().startup(sockets)
            if self.started:
                ready.send(True)

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            if sig != signal.SIGINT:  # After Ctrl-C, the flow still has to report its end here.
                super().handle_exit(sig, frame)

    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="warning", lifespan="on")
    Server(config).run([listener])
