"""What every layout is read into: one row for each labelled image."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from scen.errors import ScenError
from scen.pairs import Split

Pair = tuple[str, str]
PairLists = dict[Split, set[Pair]]

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "trn": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "vld": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
    "tst": "test",
}
SEPARATOR = "|"  # Between the names in a label with several states, or several objects.
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\ufeff]")


class Row(NamedTuple):
    image: str  # The path that the dataset gives, with forward slashes.
    pair: Pair  # Either half may be empty, or hold several names. Then the row is partial.
    split: Split | None
    group: str = ""
    line: int = 0  # The row's number in its file, for messages.
    other_paths: tuple[str, ...] = ()  # Where else a download of this dataset may keep the image.
    content: str = ""  # SHA-256, once the image or its features are stored.
    copy_of: str = ""  # The content that stands for this one and its copies, if that is another.
    joined: bool = False  # Its label is made of those of several rows.

    @property
    def is_partial(self) -> bool:
        """Whether no split can take it."""
        return self.joined or not is_one_pair(self.pair)

    @property
    def photo(self) -> str:
        """The same for an image and its re-saved, resized and converted copies."""
        return self.copy_of or self.content


class Embedded(NamedTuple):
    """A table that holds its images' bytes."""

    rows: range  # Its part of the dataset's rows.
    read: Callable[[], Iterator[tuple[int, bytes]]]  # The images, with the numbers of their rows.


class Labels(NamedTuple):
    origin: str  # The file or folder that the rows came from, for messages.
    rows: list[Row]
    folders: tuple[str, ...]  # Where the rows' paths may start, the likeliest first.
    lists: PairLists | None = None  # The field's pair lists, which decide the candidates and what is seen.
    notes: tuple[str, ...] = ()
    embedded: tuple[Embedded, ...] = ()
    unlabelled: tuple[Row, ...] = ()  # Rows with nothing to learn from.

    @property
    def complete(self) -> list[Row]:
        return [row for row in self.rows if not row.is_partial]


def is_one_pair(pair: Pair) -> bool:
    return all(pair) and SEPARATOR not in pair[0] + pair[1]


def names_in(text: str) -> tuple[str, ...]:
    """The states, or the objects, that one half of a label accepts. With none, it accepts any."""
    return tuple(text.split(SEPARATOR)) if text else ()


def tidy_names(text: str) -> str:
    """One half of a label, with each of its names tidied, once, and in order."""
    names = {fold(name): name for name in map(tidy, sorted(names_in(text))) if name}
    return SEPARATOR.join(sorted(names.values()))


def label_text(pair: Pair) -> str:
    return " ".join(filter(None, pair))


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


def split_in_name(name: str) -> Split | None:
    """The split that a file or folder is named after, as test_set, train2017 and val-00001-of-00002 are."""
    words = set(re.findall(r"[^\W\d_]+", fold(re.sub(r"(?i)(set|data|images)\b", r" \1", name))))
    splits = {SPLIT_NAMES[word] for word in words & set(SPLIT_NAMES)}
    return splits.pop() if len(splits) == 1 else None


def examples(names: Iterable[str], most: int = 5) -> str:
    """The first few distinct names in order, and how many more there are."""
    ordered = sorted(set(names))
    more = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(ordered[:most]).encode(errors="backslashreplace").decode() + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
