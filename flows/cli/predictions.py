"""Predictions written as they come. If some images are unreadable, the others' rows are still whole."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from scen.errors import DivergedError, ScenError, StorageUnavailableError
from scen.results.columns import PREDICTION
from scen.results.formats import csv_cell, printable

from .outputs import check_output, replacing
from .terminal import say

if TYPE_CHECKING:
    from scen import Prediction

Predictions = Iterable["Prediction"]

_OLDEST_COLUMNS = list(PREDICTION)[:6]  # All that release 0.1.0 wrote.
_ROW_GROUP = 20_000


def writer(output: Path | None, as_json: bool, force: bool = False) -> Callable[[Predictions], None]:
    if not output:
        return _json if as_json else _terminal
    if as_json:
        raise ScenError("--json prints the rows and --output writes them. Give one of the two.")
    if output.suffix.lower() not in (".csv", ".parquet"):
        raise ScenError(f"Cannot write {output}. Give --output a .csv or .parquet file.")
    check_output(output, "a file of predictions", _holds_predictions, force)
    return partial(_file, output)


def _holds_predictions(path: Path) -> bool:
    """A file that has gained other columns holds someone's work."""
    return _header(path) in (list(PREDICTION), _OLDEST_COLUMNS)


def _header(path: Path) -> list[str]:
    if path.suffix.lower() == ".csv":
        with path.open("rb") as file:
            return file.readline(1000).rstrip().decode(errors="replace").split(",")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return list(pq.read_schema(path).names)
    except pa.ArrowException:
        return []


def _file(path: Path, predictions: Predictions) -> None:
    rows = iter(predictions)
    first = next(rows)  # If no image can be read, an earlier file stays as it is.
    unreadable: list[ScenError] = []

    def readable() -> Iterator[Prediction]:
        try:
            yield from chain([first], rows)
        except StorageUnavailableError, DivergedError:  # These stop the rows halfway.
            raise
        except ScenError as error:  # It comes after the last row, so the file is whole.
            unreadable.append(error)

    say(f"Writing to {path}")
    with replacing(path) as unfinished:
        (_csv if path.suffix.lower() == ".csv" else _parquet)(unfinished, readable())
    if unreadable:
        raise unreadable[0]


def _terminal(predictions: Predictions) -> None:
    image = None
    for row in predictions:
        if row.image != image:
            print(printable(image := row.image))
        pair = printable(f"{row.state} {row.object}") + ("" if row.is_seen else "  (unseen)")
        parts = f"state {row.state_probability:6.1%}  object {row.object_probability:6.1%}"
        verdict = "  accepted" if row.accepted else ""
        print(f"  {row.rank:>2}. {row.probability:6.1%}  {pair:<34}  {parts}{verdict}")


def _json(predictions: Predictions) -> None:
    print("[", end="")
    try:
        for place, row in enumerate(predictions):
            print(",\n" if place else "", json.dumps(row._asdict()), sep="", end="")
    finally:
        print("]")


def _csv(path: Path, predictions: Predictions) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(PREDICTION)
        table.writerows(map(csv_cell, row) for row in predictions)


def _parquet(path: Path, predictions: Predictions) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from scen.inference.tag_shards import as_text
    from scen.results.schemas import SCHEMAS

    schema = pa.schema(map(SCHEMAS["tags"].field, PREDICTION))
    pending = []
    with pq.ParquetWriter(path, schema) as file:
        for row in predictions:
            pending.append(row._replace(image=as_text(row.image))._asdict())
            if len(pending) == _ROW_GROUP:
                file.write_table(pa.Table.from_pylist(pending, schema))
                pending.clear()
        file.write_table(pa.Table.from_pylist(pending, schema))
