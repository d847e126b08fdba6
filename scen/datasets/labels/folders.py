"""Labels from folder names: `state_object`, `state object` or `state/object`, perhaps in split folders."""

import re
from collections import Counter

from scen.datasets.rows import Labels, Pair, Row, examples, split_in_name, tidy_names
from scen.errors import ScenError
from scen.pairs import Split

_REMEDY = "Name each folder state_object, 'state object' or state/object, or give a label table."


def read_folders(keys: list[str], uri: str) -> Labels:
    if garbled := [ascii(key) for key in keys if re.search(r"[\ud800-\udfff]", key)]:
        raise ScenError(f"{uri} has names that are not UTF-8: {examples(garbled)}. Rename them.")
    folders = _without_wrappers({key: key.split("/")[:-1] for key in keys})
    splits = _splits(folders, 0, uri)
    if splits:
        folders = _without_wrappers({key: parts[1:] for key, parts in folders.items()})
    elif splits := _splits(folders, -1, uri):
        folders = _without_wrappers({key: parts[:-1] for key, parts in folders.items()})
    if not folders:
        raise ScenError(f"{uri} has no label table, and its images are not in folders by label. {_REMEDY}")
    usual = min(Counter(map(len, folders.values())).most_common(1)[0][0], 2)
    if odd := [key for key, parts in folders.items() if len(parts) != usual]:
        raise ScenError(f"{uri}: cannot tell the labels of {examples(odd)}. {_REMEDY}")
    rows = [Row(key, _pair(parts, uri), splits.get(key)) for key, parts in folders.items()]
    state, object_ = rows[0].pair
    note = f"Labels come from folder names: {rows[0].image} has state '{state}' and object '{object_}'."
    return Labels(uri, rows, ("",), notes=(note,))


def _splits(folders: dict[str, list[str]], level: int, uri: str) -> dict[str, Split]:
    """Each image's split, if the folders at this level are splits. They are never taken for labels."""
    named = {name: split_in_name(name) for name in {parts[level] for parts in folders.values()}}
    splits = {key: split for key, parts in folders.items() if (split := named[parts[level]])}
    # A label can have such a word, as test_tube does. Then no whole pair is left beside it.
    rest = [folders[key][1:] if level == 0 else folders[key][:-1] for key in splits]
    beside_pairs = all(len(parts) > 1 or any(re.search("[_ ]", part) for part in parts) for parts in rest)
    if not splits or not (beside_pairs or len(splits) == len(folders)):
        return {}
    if odd := [name for name, split in named.items() if not split]:
        raise ScenError(
            f"{uri}: cannot tell the split of {examples(odd)}, beside {examples(set(named) - set(odd))}. "
            "Name each such folder train, val or test, or move it away, or give a label table."
        )
    return splits


def _without_wrappers(folders: dict[str, list[str]]) -> dict[str, list[str]]:
    """Drops the leading folders that all images share, and the images that lie loose in those."""
    while True:
        folders = {key: parts for key, parts in folders.items() if parts}
        first = {parts[0] for parts in folders.values()}
        if len(first) != 1:
            return folders
        folders = {key: parts[1:] for key, parts in folders.items()}


def _pair(parts: list[str], uri: str) -> Pair:
    words = parts if len(parts) == 2 else parts[0].split("_" if "_" in parts[0] else None)
    if len(words) != 2 or not all(map(tidy_names, words)):
        raise ScenError(f"{uri}: the folder '{'/'.join(parts)}' is not one state and one object. {_REMEDY}")
    return tidy_names(words[0]), tidy_names(words[1])
