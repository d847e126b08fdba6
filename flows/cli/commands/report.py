"""`scen report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
    from scen.results.query import query
    from scen.results.reports.report import render_report
    from scen.runs.run import find_run
    from scen.store.store import open_store

    check_output(output, "a report of SCEN's", _is_report, force)
    opened = open_store(store)
    if query(
        opened, "SELECT 1 FROM members WHERE name = $1 UNION SELECT 1 FROM trials WHERE study = $1", [name]
    ).rows:
        page = render_report(opened, name=name)
    else:
        page = render_report(opened, run_id=find_run(opened, name).run_id)
    with replacing(output) as unfinished:
        unfinished.write_text(page, encoding="utf-8")
    print(output)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4096))
        return b"Made by <code>scen report</code>" in file.read()
