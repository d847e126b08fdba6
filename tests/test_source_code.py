"""What the code's id covers."""

import shutil
import subprocess
import sys

import pytest

from scen.source_code import code_id
from tests.support import ROOT

FILES = {
    "mine/__init__.py": "",
    "mine/method.py": "import numpy\nfrom . import near\nfrom .deep.part import WIDTH\n"
    "def f():\n    import beside\n",
    "mine/near.py": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import mine.typed\nA = 0\n",
    "mine/deep/part.py": "import mine.method\nWIDTH = 1\n",
    "mine/typed.py": "",
    "mine/unused.py": "",
    "beside.py": "raise SystemExit('Nothing may be run.')\n",
}


@pytest.fixture
def id_of(tmp_path, monkeypatch):
    def id_of(changes):
        root = tmp_path / str(len(list(tmp_path.iterdir())))  # Nor does the place count.
        for name, text in (FILES | changes).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        monkeypatch.syspath_prepend(root)
        code_id.cache_clear()
        return code_id("mine.method")

    return id_of


@pytest.mark.parametrize("name", FILES)
def test_an_edit_counts_in_every_module_that_is_imported(id_of, name):
    changed = id_of({name: f"{FILES[name]}B = 2\n"}) != id_of({})
    assert changed == (name not in ("mine/typed.py", "mine/unused.py"))


def test_comments_docstrings_and_layout_do_not_count(id_of):
    reworded = '"""Doc."""\r\nimport mine.method  # Why.\r\n\r\nWIDTH = (\r\n    1\r\n)\r\n'
    assert id_of({"mine/deep/part.py": reworded}) == id_of({})


def test_values_that_python_calls_equal_differ(id_of):
    values = ("0", "0.0", "False", "None", "''", "'0'", "[]", "()", "-0.0")
    assert len({id_of({"mine/near.py": f"A = {value}"}) for value in values}) == len(values)


IDS = """
import pathlib, sys
from scen.features.extractor import _code_id
from scen.runs.plan import training_code
from scen.runs.run import evaluation_code
from scen.settings import resolve
from scen.source_code import code_id

def ids():
    code_id.cache_clear()
    return {"scen": training_code(resolve()), "features": _code_id(), "scores": evaluation_code()}

before = ids()
for name in sys.argv[1:]:
    path = pathlib.Path("scen", name)
    assert path.resolve().is_relative_to(pathlib.Path(sys.modules["scen"].__file__).parent)
    text = path.read_text()
    path.write_text(text + "EDITED = 1")
    print(*(kind for kind, value in ids().items() if value != before[kind]))
    path.write_text(text)
"""


def test_each_id_follows_the_code_that_shapes_its_result(tmp_path):
    """A run's id covers the features' key too."""
    expected = {
        "methods/scen/stm.py": "scen",
        "methods/prompts.py": "scen",
        "calibration/feasibility.py": "scen",
        "training/loop.py": "scen scores",
        "evaluation/curve.py": "scen scores",
        "features/pooling.py": "features scores",
        "images.py": "features scores",
        "runs/cases.py": "scores",
        "methods/compcos.py": "",
        "store/s3.py": "",
    }
    shutil.copytree(ROOT / "scen", tmp_path / "scen")
    printed = subprocess.check_output([sys.executable, "-c", IDS, *expected], cwd=tmp_path, text=True)
    assert dict(zip(expected, printed.splitlines(), strict=True)) == expected
