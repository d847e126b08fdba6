"""What pip installs works away from the checkout. Dependencies come from the tests' own environment."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual import run_blocks
from tests.support import ROOT


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(target, venv):
    """The new environment's folder of packages."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps", target)
    (packages,) = venv.glob("lib/*/site-packages")
    ours = (path for path in sys.path if path.endswith("-packages"))
    (packages / "dependencies.pth").write_text("\n".join(ours))
    return packages


@pytest.mark.slow
def test_a_wheel_and_git_install_the_same_copy_which_runs_the_readme(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "scen-store", "build", "*.egg-info", "__pycache__")
    )
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
        run("git", *step.split(), cwd=source)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
    (wheel,) = tmp_path.glob("*.whl")

    targets = {tmp_path / "wheel": wheel, tmp_path / "git": f"git+{source.as_uri()}"}
    copies = {venv: install(target, venv) for venv, target in targets.items()}
    for packages in copies.values():
        for installed, folder in (("scen", "scen"), ("scen_flows", "flows")):
            assert files(packages / installed) == files(source / folder)
    shutil.rmtree(source)

    for venv, packages in copies.items():
        imported = run(venv / "bin/python", "-c", "import scen; print(scen.__file__, end='')", cwd=tmp_path)
        assert Path(imported).is_relative_to(packages)
        assert "Example: scen demo" in run(venv / "bin/scen", "--help", cwd=tmp_path)
    printed = run_blocks("README.md", tmp_path, tmp_path / "wheel/bin")
    assert 40 < float(re.search(r"^test +closed +1 +([\d.]+)", printed, re.MULTILINE)[1]) < 95
    assert "val_auc" in run_blocks("docs/results.md", tmp_path, tmp_path / "wheel/bin")


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder): path.read_bytes() for path in paths}
