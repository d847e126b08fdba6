"""What pip installs works away from the checkout. Dependencies come from the tests' own environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import ROOT


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, kind):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "scen-store", "build", "*.egg-info", "__pycache__")
    )
    if kind == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
        (target,) = tmp_path.glob("*.whl")
    else:
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
            run("git", *step.split(), cwd=source)
        target = f"git+{source.as_uri()}"

    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", target)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for installed, folder in (("scen", "scen"), ("scen_flows", "flows")):
        assert files(packages / installed) == files(source / folder)
    shutil.rmtree(source)

    assert Path(run(python, "-c", "import scen; print(scen.__file__, end='')", cwd=tmp_path)).is_relative_to(
        packages
    )
    assert len(json.loads(run(python.with_name("scen"), "demo", "--json", cwd=tmp_path))["runs"]) == 1


def files(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }
