"""A user's file of pairs: a table with state and object columns, or lines of 'state object'."""

import difflib
from collections.abc import Iterator, Sequence

from scen.datasets.files.listing import read_file
from scen.datasets.labels import cells
from scen.datasets.labels.tables import read_table
from scen.datasets.rows import Pair, fold
from scen.errors import ScenError
from scen.pairs import Vocabulary


class _Words:
    """States or objects, found by their exact name or else in any letter case."""

    def __init__(self, names: Sequence[str], kind: str) -> None:
        self._kind = kind
        self._names = names
        self._indices = {fold(name): index for index, name in enumerate(names)}
        self._indices |= {name: index for index, name in enumerate(names)}

    def __contains__(self, name: str) -> bool:
        return name in self._indices or fold(name) in self._indices

    def index(self, name: str, where: str) -> int:
        if name in self:
            return self._indices[name if name in self._indices else fold(name)]
        nearest = ", ".join(difflib.get_close_matches(name, self._names, cutoff=0))
        raise ScenError(
            f"{where}: the dataset has no {self._kind} '{name}'. Correct the row. Nearest: {nearest}."
        )


def read_pair_list(uri: str, vocabulary: Vocabulary) -> list[int]:
    """The distinct ids of the pairs in the file, sorted."""
    states, objects = _Words(vocabulary.states, "state"), _Words(vocabulary.objects, "object")
    data = read_file(uri)
    if uri.lower().endswith(cells.SUFFIXES):
        _, table = read_table(data, uri, ("state", "object"), (), {})
        pairs: Iterator[tuple[int, Pair]] = ((line, (row["state"], row["object"])) for line, row in table)
    else:
        pairs = _lines(cells.read_lines(data, uri), uri, states, objects)
    ids = set()
    for line, (state, object_) in pairs:
        where = f"{uri}, row {line}"
        if not (state and object_):
            raise ScenError(
                f"{where}: there is no {'object' if state else 'state'}. Add it, or delete the row."
            )
        ids.add(states.index(state, where) * len(vocabulary.objects) + objects.index(object_, where))
    if not ids:
        raise ScenError(f"{uri} lists no pairs. Write one 'state object' on each line.")
    return sorted(ids)


def _lines(lines: list[str], uri: str, states: _Words, objects: _Words) -> Iterator[tuple[int, Pair]]:
    """Names can hold spaces, so the vocabulary decides where a line's state ends."""
    for number, line in enumerate(lines, start=1):
        if not (words := line.split()):
            continue
        readings = [(" ".join(words[:end]), " ".join(words[end:])) for end in range(1, len(words))]
        known = [(state in states) + (object_ in objects) for state, object_ in readings]
        if not readings or known.count(2) > 1:
            raise ScenError(
                f"{uri}, row {number}: cannot tell the state from the object in '{line.strip()}'. "
                "Write 'state object', or give a .csv file with state and object columns."
            )
        yield number, readings[known.index(max(known))]
