"""What a deployment's form lets through, and messages in the form's own words."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from scen.datasets.source import Source
from scen.errors import ScenError
from scen.features.extractor import is_folder
from scen.pipeline.parameters import Search, Tagging, Training
from scen.pipeline.tagging import NAMED_PAIRS
from scen.settings import flatten
from scen.store.location import absolute, is_remote

from .context import is_from_form

_SECTIONS: dict[type[BaseModel], str] = {
    Source: "dataset",
    Training: "training",
    Search: "search",
    Tagging: "tagging",
}
_PATHS = ("uri", "images", "features", "allowed_pairs")
_FIELDS = {
    **{
        field.replace("_", "-"): f"`{section}.{field}`"
        for model, section in _SECTIONS.items()
        for field in model.model_fields
    },
    "store": "`store`",
    "methods": "`methods`",
    "column": "`dataset.columns`",
    "set": "`training.settings`",
    "config": "`training.settings`",
    "backbone": "features.backbone in `training.settings`",
    "devices": "the workers' --devices",
}
# An option, and its value where that cannot be taken for the sentence's next word.
_OPTION = re.compile(r"(?<![^\s(`])`?(?<!workers' )--([a-z-]+)(?: (\d+\b|[\w.]+=[\w-]+))?`?")


def checked(value: Any) -> Any:
    """A parameter without stray whitespace. What workers cannot do with it is refused before any work."""
    if not isinstance(value, BaseModel):
        return _stripped(value)
    filled = {name: each for name, each in _stripped(value.model_dump()).items() if each != ""}
    section = _SECTIONS[type(value)]
    try:
        value = value.model_validate(filled)
    except ValidationError as error:
        raise ScenError(f"`{section}.{error.errors()[0]['loc'][0]}` is empty. Fill it in.") from None
    for name, path in _paths(value).items():
        shared_path(path, f"`{section}.{name}`")
    if isinstance(value, Search) and not os.environ.get("SCEN_STUDY_STORAGE"):
        raise ScenError(
            "Workers need shared study storage. Set their SCEN_STUDY_STORAGE to a PostgreSQL URL."
        )
    return value


def shared_path(uri: str, name: str) -> str:
    """A worker starts each run in a temporary folder, which it then deletes."""
    full = absolute(uri)
    if not (is_remote(uri) or Path(uri).is_absolute()):
        raise ScenError(
            f"Workers cannot find {name}: '{uri}' is a relative path. "
            "Give an s3:// URI, or a shared absolute path."
        )
    return full


def _stripped(value: Any) -> Any:
    if isinstance(value, dict):
        return {_stripped(key): _stripped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_stripped, value))
    return value.strip() if isinstance(value, str) else value


def _paths(section: BaseModel) -> dict[str, str]:
    if isinstance(section, Training):
        backbone = flatten(section.settings).get("features.backbone")
        return {"settings": backbone} if isinstance(backbone, str) and is_folder(backbone) else {}
    if isinstance(section, Tagging):
        return {} if section.pairs in NAMED_PAIRS else {"pairs": section.pairs}
    return {name: path for name in _PATHS if (path := getattr(section, name, None))}


def reworded(message: str) -> str:
    """The library names options, as in `--max-skipped 3`. This names the form's fields in their place."""

    def field(match: re.Match[str]) -> str:
        option, value = match.groups()
        if option not in _FIELDS:
            return match[0]
        if value and "=" in value:
            value = json.dumps(dict([value.split("=")]))
        return f"{_FIELDS[option]} = {value}" if value else _FIELDS[option]

    return _OPTION.sub(field, message)


@contextmanager
def errors_reworded() -> Iterator[None]:
    try:
        yield
    except ScenError as error:
        if is_from_form():
            error.args = (reworded(str(error)),)
        raise
