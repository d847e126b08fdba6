"""Giving each row its content: the image where there is one, or else imported features."""

from typing import IO, NamedTuple

from scen.datasets.files.feature_import import import_features
from scen.datasets.files.image_import import Imported, import_embedded, import_files
from scen.datasets.files.listing import open_key
from scen.datasets.files.paths import ImageFinder
from scen.datasets.files.tree import Tree
from scen.datasets.labels.layouts import find_cache
from scen.datasets.rows import Labels, Row, counted, examples
from scen.datasets.source import Source
from scen.errors import ScenError
from scen.store.location import is_remote
from scen.store.opening import open_parent
from scen.store.store import Store

MOST_LISTED = 200

Problems = list[tuple[Row, str]]


class Contents(NamedTuple):
    rows: list[Row]
    imported: bool
    notes: list[str]


def store_contents(source: Source, labels: Labels, root: Tree | None, store: Store) -> Contents:
    """`root` holds the images. It is None when the source gives features in their place."""
    if root is None:
        assert source.features
        with open_key(*open_parent(source.features)) as file:
            return _from_features(file, source.features, source, labels, store)
    embedded = import_embedded(labels, store)
    on_disk = [row for index, row in enumerate(labels.rows) if index not in embedded]
    finder = ImageFinder(root.uri, root.entries, ("", "images") if source.images else labels.folders)
    keys = _find(finder, on_disk)
    if not (embedded or any(key for row, key in zip(on_disk, keys, strict=True) if not row.is_partial)):
        if cache := find_cache(root, labels):
            with open_key(root.location, cache) as file:
                return _from_features(file, root.path(cache), source, labels, store)
        first = labels.complete[0]
        raise ScenError(
            f"None of the images in {labels.origin} is in {root.uri}: {_line(first, finder.explain(first))}. "
            + _advice(source, first, root, finder)
        )
    files = import_files(root, filter(None, keys), store)
    results = [(labels.rows[index], result) for index, result in embedded.items()]
    results += [
        (row, files[key] if key else Imported(problem=finder.explain(row)))
        for row, key in zip(on_disk, keys, strict=True)
    ]
    rows = [row._replace(content=result.content) for row, result in results if result.content]
    problems = [(row, result.problem) for row, result in results if result.problem]
    notes = _skip(problems, labels.origin, source.max_skipped)
    others = set(root.entries).difference(keys, finder.find_all(list(labels.unlabelled)))
    if unused := list(filter(root.is_image, others)):
        notes.append(f"Left out {counted(len(unused), 'image')} with no label: {examples(unused)}.")
    return Contents(rows, False, notes)


def _find(finder: ImageFinder, rows: list[Row]) -> list[str | None]:
    """Each row's file. A partial row's path never makes that of a complete one ambiguous."""
    keys = finder.find_all(rows)
    complete = [row for row in rows if not row.is_partial]
    if len(complete) == len(rows):
        return keys
    alone = dict(zip(complete, finder.find_all(complete), strict=True))
    return [alone.get(row, key) for row, key in zip(rows, keys, strict=True)]


def _advice(source: Source, row: Row, root: Tree, finder: ImageFinder) -> str:
    if "://" in row.image and not is_remote(row.image):
        return "SCEN downloads nothing. Save the images by their names, and give their folder with --images."
    if not root.archive and (folder := finder.folder_of(row)):
        return f"It is in another folder: give --images {root.path(folder)}."
    if not root.images or (not source.images and row.image.startswith(("..", "/", "s3://"))):
        return "Give the folder that holds the images with --images."
    return (
        f"The images there have paths such as '{root.images[0]}'. "
        "Correct the table, or name the column that has such paths, as in --column image=file."
    )


def _from_features(file: IO[bytes], uri: str, source: Source, labels: Labels, store: Store) -> Contents:
    needed = {row.image for row in labels.complete}
    contents = import_features(file, uri, needed, store, optional=(row.image for row in labels.rows))
    problems = [(row, f"has no features in {uri}") for row in labels.rows if row.image not in contents]
    rows = [row._replace(content=contents[row.image]) for row in labels.rows if row.image in contents]
    reason = "in place of images" if source.features else "as the dataset has no images"
    note = f"Features are imported from {uri.rpartition('/')[2]}, {reason}. No backbone is run."
    return Contents(rows, True, [note, *_skip(problems, labels.origin, source.max_skipped)])


def _skip(problems: Problems, origin: str, allowed: int) -> list[str]:
    """Notes on the images that are left out. Those of partial rows may be, however many they are."""
    notes = _skip_complete([each for each in problems if not each[0].is_partial], origin, allowed)
    if partial := [row.image for row, _ in problems if row.is_partial]:
        rows = counted(len(partial), "partly labelled row")
        notes.append(f"Left out {rows} whose image is missing or unreadable: {examples(partial)}.")
    return notes


def _skip_complete(problems: Problems, origin: str, allowed: int) -> list[str]:
    summary = counted(len(problems), "missing or unreadable image")
    if len(problems) <= allowed:
        return [f"Left out {summary}: {examples(row.image for row, _ in problems)}."] if problems else []
    problems = sorted(problems, key=lambda problem: (problem[0].line, problem[0].image))
    lines = [f"  {_line(row, problem)}" for row, problem in problems[:MOST_LISTED]]
    if len(problems) > MOST_LISTED:
        lines.append(f"  and {len(problems) - MOST_LISTED:,} more")
    remedy = f"Repair or remove them, or leave them out with --max-skipped {len(problems)}."
    raise ScenError("\n".join([f"{origin} has {summary}:", *lines, remedy]))


def _line(row: Row, problem: str) -> str:
    return f"row {row.line}: '{row.image}' {problem}" if row.line else f"'{row.image}' {problem}"
