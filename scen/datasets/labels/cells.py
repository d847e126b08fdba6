"""CSV, TSV, JSON, Parquet and spreadsheet files as numbered rows of text."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory

from scen.datasets.labels.typed_tables import json_rows, parquet_rows
from scen.datasets.rows import SEPARATOR
from scen.errors import ScenError

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", *_JSON, ".parquet", *_SPREADSHEETS)
_SNIFFED_LINES = 200
# Three columns, or the two of a list of pairs.
_HEADER_LIKE = re.compile(r"([,;|\t]).*\1|^\W*\w+\W*[,;|\t]\W*obj|^\W*obj\w*\W*[,;|\t]", re.IGNORECASE)

Sheet = Iterator[tuple[int, list[str]]]  # Row numbers are the ones that an editor or Excel shows.


def read_sheets(data: bytes, uri: str) -> list[Sheet]:
    """Each sheet's rows that are not empty. Only a spreadsheet has more than one sheet."""
    if uri.lower().endswith(".parquet"):
        return [_cleaned(parquet_rows(data, uri))]
    if uri.lower().endswith(_JSON):
        return [_cleaned(json_rows(read_lines(data, uri), uri))]
    if uri.lower().endswith(_SPREADSHEETS):
        return [_cleaned(enumerate(rows, start=1)) for rows in _spreadsheet(data, uri)]
    return [_cleaned(_delimited(read_lines(data, uri), uri))]


def read_lines(data: bytes, uri: str) -> list[str]:
    """UTF-8, or the UTF-16 of Excel's "Unicode Text". Older encodings cannot be told from each other."""
    try:
        return io.StringIO(data.decode(json.detect_encoding(data)), newline=None).readlines()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ScenError(
            f"{uri}, row {line}: the text is not UTF-8. Save the file as UTF-8 ('CSV UTF-8' in Excel)."
        ) from None


def _cleaned(rows: Iterable[tuple[int, Iterable[object]]]) -> Sheet:
    for number, values in rows:
        cells = [_text(value) for value in values]
        if any(cells):
            yield number, cells


def _text(value: object) -> str:
    if isinstance(value, list) and (len(value) < 2 or all(isinstance(each, str) for each in value)):
        return SEPARATOR.join(map(_text, value))
    if isinstance(value, float) and value.is_integer():  # Spreadsheets keep every number as a float.
        value = int(value)
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value).strip()


def _delimited(lines: list[str], uri: str) -> Sheet:
    # DuckDB's own reader drops blank lines, after which no message could name the right row.
    reader = csv.reader(lines, delimiter=_delimiter(lines, uri), skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ScenError(f"{uri}, row {number}: {error}. Check the quotation marks in that row.") from None


def _delimiter(lines: list[str], uri: str) -> str:
    import duckdb

    # The sniffer goes by the first line, so it is not shown titles. Nor does it heed quotation marks:
    # one that is never closed would hide the delimiter, and the reader could not name its row.
    first = lines[:_SNIFFED_LINES]
    sample = list(dropwhile(lambda line: not _HEADER_LIKE.search(line), first)) or first
    query = "select Delimiter from sniff_csv(?, header=false, ignore_errors=true, comment='', quote='')"
    with TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        path = Path(folder, "sample.csv")
        path.write_text("".join(sample) + "\n", encoding="utf-8")
        try:
            return str(database.execute(query, [str(path)]).fetchall()[0][0])
        except duckdb.Error:
            raise ScenError(f"{uri} is not a table. Save it as CSV, TSV, Parquet or xlsx.") from None


def _spreadsheet(data: bytes, uri: str) -> list[Iterable[Iterable[object]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
        return [sheet.to_python(skip_empty_area=False) for sheet in sheets]
    except CalamineError as error:
        raise ScenError(f"{uri} is not a readable spreadsheet ({error}). Save it again as xlsx.") from None
