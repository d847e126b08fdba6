"""The figures of a run, and one figure from several seeds."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal

from scen.pairs import WORLDS
from scen.results.query import Table, TableRow, query
from scen.store.store import Store

# Who reads a table: somebody at a terminal, the readers of a paper, or a program.
Audience = Literal["terminal", "paper", "program"]

_PUBLISHED = {"seen": "seen", "unseen": "unseen", "hm": "HM", "auc": "AUC"}


def figure_column(split: str, figure: str, world: str = "closed") -> str:
    """Such as test_auc or test_open_hm."""
    return f"{split}_{figure}" if world == "closed" else f"{split}_{world}_{figure}"


def paper_columns(split: str) -> dict[str, str]:
    """The eight columns that the field publishes, and their headings."""
    return {
        figure_column(split, figure, world): f"{world} {heading}"
        for world in WORLDS
        for figure, heading in _PUBLISHED.items()
    }


FIGURES = [
    column
    for split in ("val", "test")
    for column in [*paper_columns(split), figure_column(split, "accuracy_deployed", "open")]
]


def read_figures(store: Store, run_ids: Sequence[str] = ()) -> dict[tuple[str, str], TableRow]:
    """The top-1 figures of each run id on each fingerprint that it was scored on. By default, of all runs."""
    figures: dict[tuple[str, str], TableRow] = {}
    for row in query(store, "FROM metrics WHERE topk = 1", runs=run_ids).as_dicts():
        figures.setdefault((row["run_id"], row["fingerprint"]), {}).update(
            (figure_column(row["split"], figure, row["world"]), row[figure])
            for figure in [*_PUBLISHED, "images", "accuracy_deployed"]
        )
    return figures


class Spread(str):
    """Text for people, which keeps its numbers for programs."""

    numbers: tuple[float, float | None, int]  # The mean, the standard deviation and the count.


def spread(values: Sequence[float | None], *, signed: bool = False) -> Spread | None:
    """The mean ± the sample standard deviation, with the count if some seeds lack the figure."""
    known = [value for value in values if value is not None]
    if not known:
        return None
    mean, deviation = fmean(known), stdev(known) if len(known) > 1 else None
    text = f"{mean:+z.1f}" if signed else f"{mean:.1f}"
    if deviation is not None:
        text += f" ± {deviation:.1f}"
    figure = Spread(text if len(known) == len(values) else f"{text} (n={len(known)})")
    figure.numbers = mean, deviation, len(known)
    return figure


def spreads(runs: Sequence[TableRow]) -> dict[str, Spread | None]:
    """Each of FIGURES, over the runs."""
    return {column: spread([run.get(column) for run in runs]) for column in FIGURES}


def filled(rows: Sequence[TableRow], columns: Sequence[str]) -> list[str]:
    """Those of the columns in which some row has a value."""
    return [column for column in columns if any(row.get(column) is not None for row in rows)]


def tabulate(rows: Sequence[TableRow], columns: Sequence[str], headings: dict[str, str]) -> Table:
    """A column that has no heading keeps its name."""
    return Table(
        [headings.get(column, column) for column in columns],
        [tuple(row.get(column) for column in columns) for row in rows],
    )


def as_numbers(rows: Table) -> Table:
    """Each column of spreads becomes three: NAME, NAME_sd and NAME_n."""
    columns: dict[str, Sequence[object]] = {}
    for index, name in enumerate(rows.columns):
        cells = [row[index] for row in rows.rows]
        if any(isinstance(cell, Spread) for cell in cells):
            parts = zip(*(cell.numbers if cell else (None, None, 0) for cell in cells), strict=True)
            columns.update(zip((name, f"{name}_sd", f"{name}_n"), parts, strict=True))
        else:
            columns[name] = cells
    return Table(list(columns), list(zip(*columns.values(), strict=True)))
