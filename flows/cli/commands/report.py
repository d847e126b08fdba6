"""`scen report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..figures import is_group, run_with_figures
from ..options import STORE, StoreUri
from ..outputs import check_output, replacing


def report(
    name: Annotated[
        str, Argument(metavar="[RUN | NAME]", help="A run, a comparison, an ablation or a study.")
    ] = "latest",
    output: Annotated[Path, Option(metavar="FILE", help="Where to write the page.")] = Path(
        "scen-report.html"
    ),
    force: Annotated[bool, Option("--force", help="Replace FILE even if it is not a report.")] = False,
    store: StoreUri = STORE,
) -> None:
    """Write one self-contained HTML page.

    Example: scen report latest --output report.html
    """
    from scen.results.reports.report import render_report
    from scen.store.store import open_store

    check_output(output, "a report of SCEN's", _is_report, force)
    opened = open_store(store)
    if is_group(opened, name):
        page = render_report(opened, name=name)
    else:
        page = render_report(opened, run_id=run_with_figures(opened, name))
    with replacing(output) as unfinished:
        unfinished.write_text(page, encoding="utf-8")
    print(output)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4096))
        return b"Made by <code>scen report</code>" in file.read()
