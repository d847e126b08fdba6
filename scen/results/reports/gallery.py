"""Thumbnails of the most confident right and wrong answers."""

import base64
import io
from collections import Counter

from scen.images import decode
from scen.results.query import TableRow
from scen.store.shards import image_shards
from scen.store.store import Store

_PICTURES = 12  # Of each kind.
_SHARDS = 6  # A shard is read whole, so pictures from every one would download the dataset.
_PIXELS = 192


def gallery(store: Store, answers: list[TableRow]) -> dict[str, list[TableRow]]:
    """Rows of `predictions` with a `thumbnail`, under "right" and "wrong". Empty without images."""
    shards = image_shards(store)
    groups = shards.by_shard(row["content"] for row in answers if row["content"] in shards)
    readable = {content for group in sorted(groups.values(), key=len)[-_SHARDS:] for content in group}
    kinds: dict[str, list[TableRow]] = {}
    for row in sorted(answers, key=lambda row: (-(row["probability"] or 0), row["image"])):
        if row["content"] in readable:
            right = (row["state"], row["object"]) == (row["true_state"], row["true_object"])
            kinds.setdefault("right" if right else "wrong", []).append(row)
    chosen = {kind: _varied(rows) for kind, rows in sorted(kinds.items())}
    files = shards.read(row["content"] for rows in chosen.values() for row in rows)
    thumbnails = {content: _thumbnail(data) for content, data in files}
    return {
        kind: [{**row, "thumbnail": thumbnails[row["content"]]} for row in rows]
        for kind, rows in chosen.items()
    }


def _varied(rows: list[TableRow]) -> list[TableRow]:
    """The first row of every true pair, then the second of each, so that one easy pair cannot fill it."""
    turns: Counter[tuple[str, str]] = Counter()

    def turn(row: TableRow) -> int:
        pair = row["true_state"], row["true_object"]
        turns[pair] += 1
        return turns[pair]

    return sorted(rows, key=turn)[:_PICTURES]


def _thumbnail(data: bytes) -> str:
    image = decode(data, at_least=_PIXELS)
    image.thumbnail((_PIXELS, _PIXELS))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=82)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
