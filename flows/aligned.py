"""Tables as plain aligned columns, which are never cut short, and are quick at any length."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.cells import cell_len

from scen.results.formats import display

if TYPE_CHECKING:
    from scen.results.query import Table


def aligned_lines(rows: Table) -> Iterator[str]:
    lines = [[display(value) for value in row] for row in [rows.columns, *rows.rows]]
    widths = [max(cell_len(line[column]) for line in lines) for column in range(len(rows.columns))]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        yield "  ".join(cells).rstrip()
