"""A made split as the store keeps it, so that later versions of the dataset keep to it."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from pydantic import ConfigDict, Field

from scen.datasets.rows import Pair, Row, fold
from scen.pairs import SPLITS, Split
from scen.store.store import Manifest, sha256

_DIGITS = 16


class SavedSplit(Manifest):
    """Keys are hashes. The aliases are the names in the file."""

    model_config = ConfigDict(serialize_by_alias=True, populate_by_name=True)

    images: dict[str, Split] = Field(default_factory=dict, alias="sides")  # By content, path or group.
    pairs: dict[str, Split] = Field(default_factory=dict, alias="roles")  # 'train' means seen.

    def has(self, content: str) -> bool:
        return content[:_DIGITS] in self.images

    def of_pair(self, pair: Pair) -> Split | None:
        return self.pairs.get(_pair_key(pair))

    def of_group(self, row: Row) -> Split | None:
        return self.images.get(_key("group", row.group)) if row.group else None

    def of_photos(self, photos: Mapping[str, str]) -> dict[str, set[Split]]:
        """Given each content's photo, the splits that each photo's copies are in."""
        splits = defaultdict(set)
        for content, photo in photos.items():
            if self.has(content):
                splits[photo].add(self.images[content[:_DIGITS]])
        return dict(splits)

    def of_contents(self, rows: list[Row], photos: Mapping[str, str], *, by_path: bool) -> dict[str, Split]:
        """The split of each content that was met before: itself, or a copy, or else a file at its path.

        The path still finds an image that was retouched, or replaced by its features.
        """
        of_photos = self.of_photos(photos)
        found = defaultdict(set)
        for row in rows if self.images else ():
            if self.has(row.content):
                found[row.content].add(self.images[row.content[:_DIGITS]])
                continue
            of_copies = of_photos.get(row.photo, set())
            of_path = {split} if by_path and (split := self._of_path(row)) else set()
            found[row.content] |= (of_copies & of_path) or of_copies or of_path
        return {content: split for content, splits in found.items() if (split := earliest(splits))}

    def with_rows(self, rows: Iterable[Row], pairs: Mapping[Pair, Split]) -> SavedSplit:
        images = dict(self.images)
        for row in rows:
            assert row.split
            moved = images.get(row.content[:_DIGITS]) != row.split
            images[row.content[:_DIGITS]] = row.split
            if moved or not self._of_path(row):
                images[_path_key(row)] = row.split
            if row.group:
                images.setdefault(_key("group", row.group), row.split)
        new_pairs = {_pair_key(pair): split for pair, split in pairs.items()}
        return self.model_copy(update={"images": images, "pairs": self.pairs | new_pairs})

    def with_earlier_copies(self, rows: list[Row], photos: Mapping[str, str]) -> SavedSplit:
        """Gives the copies that earlier versions had, and these rows lack, their photo's present split."""
        present = {row.content for row in rows}
        splits = self.of_photos({content: photos.get(content, content) for content in present})
        changes = {
            content[:_DIGITS]: earliest(splits[photo])
            for content, photo in photos.items()
            if content not in present and photo in splits and self.has(content)
        }
        return self.model_copy(update={"images": self.images | changes})

    def _of_path(self, row: Row) -> Split | None:
        in_format_1 = _key("path", row.image, *row.pair)
        return self.images.get(_path_key(row)) or self.images.get(in_format_1)


def earliest(splits: Collection[Split | None]) -> Split | None:
    """Where images of several splits are joined, training wins: a model may have learnt from it."""
    return next((split for split in SPLITS if split in splits), None)


def _key(*parts: str) -> str:
    return sha256("\0".join(parts).encode())[:_DIGITS]


def _path_key(row: Row) -> str:
    return _key("path", posixpath.splitext(row.image)[0])


def _pair_key(pair: Pair) -> str:
    return _key("pair", *map(fold, pair))
