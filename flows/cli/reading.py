"""The commands that read results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from scen.errors import ScenError

from .options import STORE, Json, StoreUri

if TYPE_CHECKING:
    from scen.results.query import Rows

Format = Annotated[
    Literal["table", "markdown", "csv", "latex"], Option("--format", help="How to write the table.")
]


def results(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="An ablation or a study to compare.")] = None,
    dataset: Annotated[str | None, Option(help="Only this dataset's runs.")] = None,
    format: Format = "table",
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """List configs with their seeds' mean and spread, best validation first.

    Example: scen results --format latex
    """
    from scen.results.spread import as_numbers
    from scen.results.summary import summarise, summarise_members
    from scen.store.store import open_store

    if name and dataset:
        raise ScenError("An ablation or a study has one dataset. Give its name or --dataset, not both.")
    opened = open_store(store)
    rows = summarise_members(opened, name) if name else summarise(opened, dataset)
    _print(as_numbers(rows) if json or format == "csv" else rows, format, json)


def query(
    sql: Annotated[str, Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    format: Format = "table",
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """Query the tables: runs, metrics, history, curves, predictions, trials, importances and members.

    Example: scen query "SELECT run_id, val_auc FROM runs ORDER BY val_auc DESC"
    """
    from scen.results.query import query
    from scen.store.store import open_store

    _print(query(open_store(store), sql), format, json)


def report(
    name: Annotated[str, Argument(metavar="[RUN | NAME]", help="A run, an ablation or a study.")] = "latest",
    output: Annotated[Path, Option(metavar="FILE", help="Where to write the page.")] = Path(
        "scen-report.html"
    ),
    store: StoreUri = STORE,
) -> None:
    """Write one self-contained HTML page.

    Example: scen report latest --output report.html
    """
    from scen.results.query import query
    from scen.results.report import render_report
    from scen.runs.run import find_run
    from scen.store.store import open_store

    opened = open_store(store)
    if query(
        opened, "SELECT 1 FROM members WHERE name = $1 UNION SELECT 1 FROM trials WHERE study = $1", [name]
    ).rows:
        page = render_report(opened, name=name)
    else:
        page = render_report(opened, run_id=find_run(opened, name).run_id)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(page, encoding="utf-8")
    print(output)


def score(
    file: Annotated[
        Path, Argument(metavar="FILE.npz", help="scores [N, P], pairs [P, 2], truth [N] and seen [P].")
    ],
    topk: Annotated[int, Option(min=1, help="A prediction is right if the truth is among this many.")] = 1,
    bias: Annotated[
        float | None, Option(help="A bias chosen on other images, for the deployed figures.")
    ] = None,
    json: Json = False,
) -> None:
    """Evaluate anybody's score matrix by the field's protocol.

    Example: scen score scores.npz --topk 2 --json
    """
    from zipfile import BadZipFile

    import numpy as np

    import scen
    from scen.results.query import Rows

    from .terminal import print_json, print_table

    names = ("scores", "pairs", "truth", "seen")
    try:
        with np.load(file) as arrays:
            matrices = [arrays[name] for name in names]
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile):
        raise ScenError(
            f"{file} is not an .npz file of the plain arrays {', '.join(names)}. Save it with numpy.savez."
        ) from None
    metrics = scen.score(*matrices, topk=topk, bias=bias)._asdict()
    if json:
        print_json(metrics)
    else:
        print_table(
            Rows(["metric", "value"], [(k, round(v, 2)) for k, v in metrics.items() if v is not None])
        )


def _print(rows: "Rows", format: Format, json: bool) -> None:
    from scen.results.formats import render

    from .terminal import print_json, print_table

    if json:
        print_json(rows.as_dicts())
    elif format == "table":
        print_table(rows)
    else:
        print(render(rows, format), end="")


COMMANDS = (results, query, report, score)
