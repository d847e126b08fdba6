"""PostgreSQL, SeaweedFS and the Prefect server, on loopback, with their state in one folder."""

import json
import os
import pwd
import secrets
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from infra.bucket import BUCKET
from scen.errors import ScenError

HOST = "127.0.0.1"

_WEED_PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
PORT_COUNT = 2 + len(_WEED_PORTS)


class Services:
    """Each service's method readies its state, and gives its command and Popen's options."""

    def __init__(self, folder: Path, first_port: int) -> None:
        self._folder = folder
        self._prefect_port, self._postgres_port, self._s3_port = range(first_port, first_port + 3)
        file = folder / "passwords.json"
        if not file.exists():
            file.write_text(
                json.dumps({name: secrets.token_hex(16) for name in ("postgres", "s3", "prefect")})
            )
        self._passwords: dict[str, str] = json.loads(file.read_text())

    def environment(self) -> dict[str, str]:
        """What clients and workers need."""
        return {
            "PREFECT_API_URL": f"http://{HOST}:{self._prefect_port}/api",
            "PREFECT_API_AUTH_STRING": f"scen:{self._passwords['prefect']}",
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self._s3_port}",
            "AWS_ACCESS_KEY_ID": "scen",
            "AWS_SECRET_ACCESS_KEY": self._passwords["s3"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "SCEN_STORE": f"s3://{BUCKET}/store",
            "SCEN_STUDY_STORAGE": self._database("postgresql", "studies"),
        }

    def postgres(self) -> tuple[list[str], dict[str, Any]]:
        folder = self._folder / "postgres"
        if not folder.exists():
            self._create_databases(folder)
        network = ["-h", HOST, "-p", str(self._postgres_port), "-c", "unix_socket_directories="]
        return [_program("postgres"), *network], _postgres_options(folder)

    def seaweedfs(self) -> tuple[list[str], dict[str, Any]]:
        folder = self._folder / "seaweedfs"
        folder.mkdir(exist_ok=True)
        keys = {"accessKey": "scen", "secretKey": self._passwords["s3"]}
        identity = {"name": "scen", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = [f"-{name}={port}" for port, name in enumerate(_WEED_PORTS, self._s3_port)]
        network = [f"-ip={HOST}", f"-ip.bind={HOST}", "-s3.port.iceberg=0", "-master.telemetry=false", *ports]
        volumes = ["-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.preStopSeconds=0"]
        command = [_program("weed"), "-logtostderr", "server", "-dir=.", "-s3", "-s3.config=s3.json"]
        return [*command, *network, *volumes], {"cwd": folder}

    def remove_sockets(self) -> None:
        """SeaweedFS leaves these behind, and would not start on the same ports for another user."""
        for port, _ in enumerate(_WEED_PORTS, self._s3_port):
            for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                with suppress(OSError):
                    path.unlink()

    def prefect(self) -> tuple[list[str], dict[str, Any]]:
        settings = {
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": self._database("postgresql+asyncpg", "prefect"),
            "PREFECT_SERVER_API_AUTH_STRING": self.environment()["PREFECT_API_AUTH_STRING"],
            # In memory, they would be lost at a restart, while the slots that they hold stay taken.
            "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self._folder / "ui"),
        }
        command = [sys.executable, "-m", "prefect", "--no-prompt", "server", "start"]
        return [*command, "--host", HOST, "--port", str(self._prefect_port)], {"env": os.environ | settings}

    def _database(self, scheme: str, name: str) -> str:
        return f"{scheme}://scen:{self._passwords['postgres']}@{HOST}:{self._postgres_port}/{name}"

    def _create_databases(self, folder: Path) -> None:
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(0o700)
        access = ["--username=scen", "--auth-local=reject", "--auth-host=scram-sha-256"]
        statements = (
            f"ALTER ROLE scen PASSWORD '{self._passwords['postgres']}'\n"
            "CREATE DATABASE prefect\nCREATE DATABASE studies\n"
        )
        for command, text in (
            ([_program("initdb"), "--encoding=UTF8", "--no-locale", *access], ""),
            ([_program("postgres"), "--single", "postgres"], statements),
        ):
            options = _postgres_options(unfinished)
            try:
                subprocess.run(command, input=text, text=True, capture_output=True, check=True, **options)
            except subprocess.CalledProcessError as error:
                raise ScenError(f"{command[0]} failed:\n{error.stderr}") from None
            except PermissionError:
                raise ScenError(f"Install {command[0]} where the user 'nobody' may run it.") from None
        unfinished.rename(folder)


def _postgres_options(folder: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root, so there it runs as nobody."""
    if os.geteuid():
        return {"cwd": folder, "env": os.environ | {"PGDATA": str(folder)}}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    # That user may not pass through the folders above its own, and by an open descriptor it need not.
    opened = os.open(folder, os.O_RDONLY)
    data = {"PGDATA": f"/proc/self/fd/{opened}"}
    return {"cwd": "/", "pass_fds": [opened], "env": os.environ | data, **identity}


def _program(name: str) -> str:
    if path := shutil.which(name):
        return str(Path(path).absolute())
    raise ScenError(f"There is no {name} on PATH. Install conda-forge's postgresql and seaweedfs.")
