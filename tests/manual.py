"""Runs the manual's commands as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

SCRIPTS = Path(sys.executable).parent


def run_blocks(page, folder, scripts=SCRIPTS, **settings):
    """Runs each block of `scen` commands or of Python, and returns what they print. Training is on `fast`."""
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    blocks = [
        (language, code) for language, code in blocks if language == "python" or code.startswith("scen ")
    ]
    assert blocks
    environment = os.environ | settings | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, code in blocks:
        code = re.sub(r"^scen (train|search|compare) ", r"\g<0>--preset fast ", code, flags=re.MULTILINE)
        command = ["bash", "-ec", code] if language == "sh" else [scripts / "python", "-c", code]
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, f"{code}\n{result.stderr}"
        assert "Traceback" not in result.stderr
        printed += result.stdout
    return printed
