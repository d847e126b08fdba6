"""Rows as Markdown, CSV or LaTeX. Labels and file names come from users, and stay text in each."""

import csv
import io
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from scen.results.query import Table

Format = Literal["markdown", "csv", "latex"]

# Control characters, line separators, text-direction overrides, and the bytes of an undecodable file name.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore between two letters or digits starts no emphasis, and column names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{character: rf"\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # After \\, these would be its options.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def render(rows: Table, format: Format) -> str:
    """The table as text, ending in a newline."""
    return {"markdown": _markdown, "csv": _csv, "latex": _latex}[format](rows)


def printable(text: str) -> str:
    """Text that cannot move the cursor, recolour the terminal or reorder its line."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def display(value: object) -> str:
    """A cell for people to read: null is blank, and a float has six digits."""
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def csv_cell(value: object) -> object:
    """A value for `csv.writer`. Text that a spreadsheet would run as a formula gains an apostrophe."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def as_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _csv(rows: Table) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(csv_cell, row) for row in [rows.columns, *rows.rows])
    return text.getvalue()


def _markdown(rows: Table) -> str:
    header, *body = _cells(rows, as_markdown)
    rule = ["--:" if numeric else "---" for numeric in _numeric(rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *body])


def _latex(rows: Table) -> str:
    header, *body = (" & ".join(line) + r" \\" for line in _cells(rows, lambda text: text.translate(_LATEX)))
    alignment = "".join("r" if numeric else "l" for numeric in _numeric(rows))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _cells(rows: Table, escape: Callable[[str], str]) -> list[list[str]]:
    return [[escape(display(value)) for value in row] for row in [rows.columns, *rows.rows]]


def _numeric(rows: Table) -> list[bool]:
    return [any(type(row[index]) in (int, float) for row in rows.rows) for index in range(len(rows.columns))]
