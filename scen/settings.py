"""From presets, files and KEY=VALUE text to a config. Settings are values under dotted keys."""

import difflib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from pydantic import ValidationError

from scen.config import ConfigTree, RunConfig
from scen.datasets.files.listing import read_file
from scen.errors import ScenError
from scen.methods.catalog import config_class, method_name

Settings = Mapping[str, Any]


@cache
def presets() -> Mapping[str, Settings]:
    return dict(yaml.safe_load(files("scen").joinpath("presets.yaml").read_bytes()))


def resolve(
    preset: str = "default", settings: Settings | None = None, method: str | None = None
) -> RunConfig:
    """`method`, or else the settings' own, is imported if it is not built in."""
    settings = flatten(settings or {})
    named = settings.pop("method", None)
    return override(_from_preset(preset, str(method or named or "scen")), settings)


def resolve_each(preset: str, settings: Settings, methods: Sequence[str]) -> list[RunConfig]:
    """A config for each method, all with the first one's features. A key goes to the methods that have it."""
    settings = {key: value for key, value in flatten(settings).items() if key != "method"}
    configs = [_from_preset(preset, method) for method in methods]
    keys = [_keys(config) for config in configs]
    _check_keys(settings, list(dict.fromkeys(key for own in keys for key in own)))
    configs = [
        override(config, {key: value for key, value in settings.items() if key in own})
        for config, own in zip(configs, keys, strict=True)
    ]
    return [config.model_copy(update={"features": configs[0].features}) for config in configs]


def _from_preset(preset: str, method: str) -> RunConfig:
    """A preset is one method's recipe. Any other method takes only its backbone's settings."""
    known = presets()
    if preset not in known:
        raise ScenError(f"There is no preset '{preset}'. Choose from {', '.join(known)}.")
    config, settings = parse_config({"method": method_name(method)}), known[preset]
    if not set(settings) <= (own := set(_keys(config))):
        settings = {
            key: settings[key] for key in own & set(settings) if key.startswith(("features.", "tune."))
        }
    return override(config, settings)


def override(config: RunConfig, settings: Settings) -> RunConfig:
    _check_keys(settings, _keys(config))
    tree = config.model_dump()
    for key, value in settings.items():
        branch, _, name = key.rpartition(".")
        (tree[branch] if branch else tree)[name] = value
    return parse_config(tree)


def parse_config(tree: ConfigTree) -> RunConfig:
    """This imports the tree's method, so a tree from a store or an export is not for it."""
    try:
        return config_class(tree["method"]).model_validate(tree)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))} = {e['input']!r}: {e['msg']}." for e in error.errors())
        raise ScenError("\n".join(problems)) from None


def _keys(config: RunConfig) -> list[str]:
    return [key for key in flatten(config.model_dump()) if key != "method"]


def _check_keys(settings: Settings, keys: list[str]) -> None:
    for key in settings:
        if key == "method":
            raise ScenError("The method cannot be varied here. `scen compare` trains several methods.")
        if key == "tune.enabled" and key not in keys:
            raise ScenError("--tune needs a method that learns from batches, such as scen or compcos.")
        if key not in keys:
            near = [k for k in keys if k.endswith(f".{key}")] or difflib.get_close_matches(key, keys, n=1)
            hint = f"Did you mean '{near[0]}'?" if near else f"The keys are {', '.join(keys)}."
            raise ScenError(f"There is no config key '{key}'. {hint}")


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
