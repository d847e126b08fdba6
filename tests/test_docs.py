"""The manual's commands, run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scen.settings import flatten, resolve
from tests.support import ROOT, own_method

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_blocks(page, folder, **settings):
    """Runs each block of `scen` commands or of Python, and returns what they print. Training is on `fast`."""
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    blocks = [
        (language, code) for language, code in blocks if language == "python" or code.startswith("scen ")
    ]
    assert blocks
    environment = (
        os.environ | settings | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    )
    printed = ""
    for language, code in blocks:
        code = re.sub(r"^scen (train|search|compare) ", r"\g<0>--preset fast ", code, flags=re.MULTILINE)
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, f"{code}\n{result.stderr}"
        assert "Traceback" not in result.stderr
        printed += result.stdout
    return printed


@pytest.mark.slow
def test_the_readme_and_the_queries(tmp_path):
    printed = run_blocks("README.md", tmp_path)
    assert 40 < float(re.search(r"^test +closed +1 +([\d.]+)", printed, re.MULTILINE)[1]) < 95
    assert "val_auc" in run_blocks("docs/results.md", tmp_path)


@pytest.mark.slow
def test_the_walkthrough(tmp_path, prefect_url):
    from scen.datasets.demo import draw_demo

    draw_demo(tmp_path / "drawn")
    for image in (tmp_path / "drawn/images").iterdir():
        state, object_, number = image.name.split("-")
        if part := ("photos" if number < "07" else "new-photos" if number < "08" else None):
            (folder := tmp_path / part / f"{state}_{object_}").mkdir(parents=True, exist_ok=True)
            image.rename(folder / number)
    printed = run_blocks("docs/walkthrough.md", tmp_path, PREFECT_API_URL=prefect_url)
    named = re.findall(r"^photos/red_star/\S+ (\w+ \w+) ", printed, re.MULTILINE)
    assert named.count("red star") > len(named) / 2
    assert (tmp_path / "scen-report.html").exists()
    assert (tmp_path / "review.csv").read_text().startswith("image,state,object")


@pytest.mark.slow
def test_the_page_on_own_methods(tmp_path, photos, prefect_url):
    shutil.copytree(photos, tmp_path / "photos")
    (tmp_path / "bilinear.py").write_text(own_method())
    printed = run_blocks("docs/own-method.md", tmp_path, PREFECT_API_URL=prefect_url)
    assert re.search(r"^probe +3 ", printed, re.MULTILINE)
    assert (tmp_path / "predictions.csv").read_text().count("\n") == 1 + 3 * 72


def test_the_table_of_config_keys_is_true():
    rows = re.findall(
        r"^\| `(\w+\.\w+)` \| (\S+) \| (\S+) \| (\S+) \| .+ \|$",
        (ROOT / "docs/training.md").read_text(),
        re.MULTILINE,
    )
    assert {key for key, *_ in rows} == flatten(resolve().model_dump()).keys() - {"method"}
    for column, preset in enumerate(("default", "fast", "paper"), start=1):
        assert resolve(
            "paper-cgqa", {row[0]: None if row[column] == "null" else row[column] for row in rows}
        ) == resolve(preset)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
