"""What every layout is read into: one row for each labelled image."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from scen.errors import ScenError
from scen.pairs import Split

Pair = tuple[str, str]
PairLists = dict[Split, set[Pair]]

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\ufeff]")


class Row(NamedTuple):
    image: str  # The path that the dataset gives, with forward slashes.
    pair: Pair
    split: Split | None
    group: str = ""
    line: int = 0  # The row's number in its file, for messages.
    other_paths: tuple[str, ...] = ()  # Where else a download of this dataset may keep the image.
    content: str = ""  # SHA-256, once the image or its features are stored.


class Labels(NamedTuple):
    origin: str  # The file or folder that the rows came from, for messages.
    rows: list[Row]
    folders: tuple[str, ...]  # Where the rows' paths may start, the likeliest first.
    lists: PairLists | None = None  # The field's pair lists, which decide the candidates and what is seen.
    notes: tuple[str, ...] = ()


def tidy(text: str) -> str:
    """Text without stray spaces or invisible marks, and with accents composed, which macOS keeps apart."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def fold(text: str) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().rstrip(".")


def parse_split(text: str, where: str) -> Split:
    if split := SPLIT_NAMES.get(fold(text)):
        return split
    raise ScenError(f"{where}: the split is '{text}'. Write train, val or test.")


def examples(names: Iterable[str], most: int = 5) -> str:
    """The first few distinct names in order, and how many more there are."""
    ordered = sorted(set(names))
    more = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
