"""The manual's commands, run as written. test_packaging.py runs the README's."""

import re
import shutil

import pytest

from scen.settings import flatten, resolve
from tests.manual import run_blocks
from tests.support import ROOT, own_method

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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
