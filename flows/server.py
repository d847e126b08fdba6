"""Which Prefect server a command uses: the one that the user chose, or else its own."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partialmethod
from urllib.parse import urlsplit
from urllib.request import getproxies

from scen.errors import ScenError

from .embedded import embedded_server, forget_prefect_settings

logger = logging.getLogger("scen.server")

_LOOPBACK = ("127.0.0.1", "localhost")


@contextmanager
def prefect_api() -> Iterator[None]:
    """PREFECT_API_URL must answer. A profile is for other projects too, so its faults stop nothing."""
    bypass_proxies()
    with ExitStack() as cleanup:
        if os.environ.get("PREFECT_API_URL"):
            require_server()
        elif not _profile_has_server():
            cleanup.enter_context(embedded_server())
            _ignore_proxies()
        yield


def require_server() -> None:
    """Fail, naming the server, unless Prefect's settings lead to one that lets us in."""
    if not (url := _api_url()):
        raise ScenError("This needs a Prefect server. Set PREFECT_API_URL, as in http://127.0.0.1:4200/api.")

    from prefect import get_client
    from prefect.settings import temporary_settings

    bypass_proxies()
    if urlsplit(url).hostname in _LOOPBACK:
        _ignore_proxies()
    try:
        with (
            temporary_settings({"client.max_retries": 1, "api.request_timeout": 30}),
            get_client(sync_client=True) as client,
        ):
            client.read_flows(limit=1)
    except Exception as error:
        raise ScenError(_explain(url, error)) from None


def _explain(url: str, error: BaseException) -> str:
    from prefect.context import get_settings_context

    while error.__cause__ and not hasattr(error, "request"):
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", None)
    address = urlsplit(url)
    server = f"The Prefect server at {address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"
    if status in (401, 403):
        return f"{server} refused us ({status}). Check PREFECT_API_AUTH_STRING, or PREFECT_API_KEY for Cloud."
    source = "PREFECT_API_URL"
    if source not in os.environ:
        source += f" in the profile '{get_settings_context().profile.name}', prefect.toml or .env"
    return f"{server} does not answer ({status or type(error).__name__}). Start it, or change {source}."


def _api_url() -> str | None:
    warnings.filterwarnings("ignore", "Failed to (create the Prefect home|load profiles)")  # We say so too.
    try:
        from prefect.context import get_settings_context  # This reads the settings.
    except (ValueError, OSError) as error:  # Its text may quote a secret.
        raise ScenError(
            f"Your Prefect profiles or PREFECT_* variables cannot be read ({type(error).__name__})."
        ) from None
    return get_settings_context().settings.api.url


def _profile_has_server() -> bool:
    url = None
    try:
        if url := _api_url():
            require_server()
    except ScenError as error:
        logger.warning("%s This command goes on with a server of its own.", error)
        if not url:
            forget_prefect_settings()
        return False
    return bool(url)


def bypass_proxies() -> dict[str, str]:
    """Keep this process and its children from asking a proxy for this machine. Returns what it has set."""
    proxies = getproxies()
    direct = [host for host in proxies.pop("no", "").split(",") if host]
    if not proxies or direct == ["*"]:
        return {}
    for scheme, url in proxies.items():  # The system's own are read only while no variable is set.
        os.environ.setdefault(f"{scheme}_proxy", url)
    settings = dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(dict.fromkeys([*direct, *_LOOPBACK])))
    os.environ.update(settings)
    return settings


def _ignore_proxies() -> None:
    """httpx fails on a SOCKS proxy even for a host in no_proxy, and Prefect has no setting to prevent it."""
    from prefect.client.base import PrefectHttpxAsyncClient, PrefectHttpxSyncClient

    for client in (PrefectHttpxAsyncClient, PrefectHttpxSyncClient):
        client.__init__ = partialmethod(client.__init__, trust_env=False)  # type: ignore[method-assign, assignment]
