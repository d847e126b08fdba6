import csv
import io

import pytest

from scen.results.formats import csv_cell, printable, render
from scen.results.query import Table

ROWS = Table(["label", "val_auc"], [("<b>x</b> | 5%", 1 / 3), ("=1+1", -2), ("_a_ \\ $x^2$\n新", None)])


def test_markdown_escapes_markup_and_keeps_a_row_on_one_line():
    assert render(ROWS, "markdown").splitlines() == [
        "| label | val_auc |",
        "| --- | --: |",
        r"| \<b\>x\</b\> \| 5% | 0.333333 |",
        "| =1+1 | -2 |",
        r"| \_a\_ \\ \$x^2\$\\n新 |  |",
    ]


def test_latex_escapes_every_special_character():
    assert render(ROWS, "latex").splitlines() == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"label & val\_auc \\",
        r"\hline",
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} \textbar{} 5\% & 0.333333 \\",
        r"=1+1 & -2 \\",
        r"\_a\_ \textbackslash{} \$x\textasciicircum{}2\$\textbackslash{}n新 &  \\",
        r"\hline",
        r"\end{tabular}",
    ]
    assert r"{[}a{]} \& 1.0 $\pm$ 0.1 \\" in render(Table(["a"], [("[a] & 1.0 ± 0.1",)]), "latex")


def test_csv_keeps_every_digit_and_character():
    assert list(csv.reader(io.StringIO(render(ROWS, "csv")))) == [
        ["label", "val_auc"],
        ["<b>x</b> | 5%", str(1 / 3)],
        ["'=1+1", "-2"],
        ["_a_ \\ $x^2$\n新", ""],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_becomes_text(text):
    assert csv_cell(text) == f"'{text}"


def test_control_characters_become_visible_and_scripts_stay():
    assert printable("\x1b[31m\r\x9b\u202e\udcff") == r"\x1b[31m\r\x9b\u202e\udcff"
    assert printable("新しい می\u200cرود é") == "新しい می\u200cرود é"
