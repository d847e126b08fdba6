"""The embedded server, whatever the user's own Prefect and proxies are."""

import json
import select
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support import free_port


@pytest.fixture
def proxies():
    """Settings for a proxy on loopback, which nothing may call."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        yield {"http_proxy": f"http://{address}", "all_proxy": f"socks5://{address}", "no_proxy": "elsewhere"}
        assert not select.select([proxy], [], [], 0)[0]


@pytest.mark.slow
def test_a_dead_profile_and_a_newer_database_are_named_and_left_alone(scen, photos, proxies, tmp_path):
    (home := tmp_path / "home").mkdir()
    url = f"http://127.0.0.1:{free_port()}/api"
    (home / "profiles.toml").write_text(f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "{url}"\n')
    (tmp_path / ".env").write_text("PREFECT_SERVER_API_BASE_PATH=/theirs\n")
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        database.executescript("CREATE TABLE alembic_version AS SELECT 'newer' AS version_num")

    done = scen(
        "stage", photos, "--json", PREFECT_HOME=str(home), PREFECT_SERVER_API_AUTH_STRING="a:b", **proxies
    )
    assert json.loads(done.stdout)["states"] == 4
    assert f"{url} does not answer" in done.stderr
    assert "the profile 'work'" in done.stderr
    assert "Prefect keeps no record of this run" in done.stderr
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        assert database.execute("SELECT * FROM alembic_version").fetchall() == [("newer",)]


@pytest.mark.slow
def test_a_home_that_cannot_be_written_and_a_broken_profile_stop_nothing(scen, photos, tmp_path):
    (tmp_path / "file").write_text("[profiles")  # Nobody can make a folder in a file, not even root.
    settings = {"PREFECT_HOME": str(tmp_path / "file/home"), "PREFECT_PROFILES_PATH": str(tmp_path / "file")}
    done = scen("stage", photos, "--json", **settings)
    assert json.loads(done.stdout)["states"] == 4
    assert "it cannot be written" in done.stderr
    assert "Warning" not in done.stderr


def test_a_server_that_the_user_chose_fails_by_name(scen, photos, proxies):
    address = f"127.0.0.1:{free_port()}/api"
    said = scen("stage", photos, status=2, PREFECT_API_URL=f"http://me:hunter2@{address}", **proxies).stderr
    assert f"http://{address} does not answer (ConnectError). Start it, or change PREFECT_API_URL." in said
    assert "hunter2" not in said
