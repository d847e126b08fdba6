"""From presets, files and KEY=VALUE text to a config. Settings are values under dotted keys."""

import difflib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import yaml
from pydantic import ValidationError

from scen.config import RunConfig
from scen.datasets.files.listing import read_file
from scen.errors import ScenError

Settings = Mapping[str, Any]


def presets() -> dict[str, Settings]:
    return dict(yaml.safe_load(files("scen").joinpath("presets.yaml").read_bytes()))


def resolve(preset: str = "default", settings: Settings | None = None) -> RunConfig:
    known = presets()
    if preset not in known:
        raise ScenError(f"There is no preset '{preset}'. Choose from {', '.join(known)}.")
    return override(RunConfig(), {**known[preset], **flatten(settings or {})})


def override(config: RunConfig, settings: Settings) -> RunConfig:
    tree = config.model_dump()
    keys = list(flatten(tree))
    for key, value in settings.items():
        if key not in keys:
            near = difflib.get_close_matches(key, keys, n=1) or [k for k in keys if k.endswith(f".{key}")]
            hint = f"Did you mean '{near[0]}'?" if near else f"The keys are {', '.join(keys)}."
            raise ScenError(f"There is no config key '{key}'. {hint}")
        branch, name = key.split(".")
        tree[branch][name] = value
    try:
        return RunConfig.model_validate(tree)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))} = {e['input']!r}: {e['msg']}." for e in error.errors())
        raise ScenError("\n".join(problems)) from None


def flatten(tree: Settings) -> dict[str, Any]:
    """Branches may be nested, as in `train: {epochs: 5}`, or dotted, as in `train.epochs: 5`."""
    flat = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and "." not in str(key):
            flat.update({f"{key}.{name}": leaf for name, leaf in value.items()})
        else:
            flat[str(key)] = value
    return flat


def read_settings(uri: str) -> dict[str, Any]:
    """A YAML or JSON file, local or in S3."""
    try:
        tree = yaml.safe_load(read_file(uri)) or {}
    except yaml.YAMLError as error:
        raise ScenError(f"{uri} is not valid YAML: {error}") from None
    if not isinstance(tree, dict):
        raise ScenError(f"{uri} must map config keys to values, as in 'train.epochs: 5'.")
    return flatten(tree)


def parse_setting(text: str) -> tuple[str, str | None]:
    """KEY=VALUE. The value stays text until the config gives it its type."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ScenError(f"'{text}' has no value. Write KEY=VALUE, as in train.epochs=5.")
    return key, None if value == "null" else value
