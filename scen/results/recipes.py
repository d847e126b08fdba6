"""A run's config in a few words."""

import json
from functools import cache
from typing import Any

from scen.datasets.dataset import IMPORTED
from scen.methods.catalog import BUILT_IN
from scen.results.query import TableRow
from scen.settings import flatten, presets, resolve

_SWITCHES = ("loss.beta", "loss.contrast")  # What an ablation sets to zero.


def settings(text: str) -> dict[str, Any]:
    """A JSON cell of the tables, under dotted keys."""
    return flatten(json.loads(text))


def recipe(run: TableRow, ablation_row: str | None) -> str:
    """The method, or SCEN's nearest preset, and whatever the run does otherwise."""
    config = _in_effect(run)
    method, tuned = config.pop("method", "scen"), config.pop("tune.enabled", False)
    departures = {
        name: {key: value for key, value in config.items() if value != _preset(name, method).get(key, value)}
        for name in (run["preset"], "default", "fast", "paper")
    }
    preset, changes = min(departures.items(), key=lambda item: len(item[1]))
    words = _base(method, preset)
    if tuned:
        words.append("tuned")
    if ablation_row:
        words.append(f"ablation: {ablation_row}")
        changes = {key: value for key, value in changes.items() if value or key not in _SWITCHES}
    if run["backbone"] == IMPORTED:
        words.append("imported features")
    return ", ".join([*words, *(f"{_short_key(key)}={_short(value)}" for key, value in changes.items())])


def _in_effect(run: TableRow) -> dict[str, Any]:
    """The settings that shaped the run. Before a key existed, runs did what `fast` does with it."""
    stored = settings(run["config"])
    config = stored | {key: x for key, x in _preset("fast", run["method"]).items() if key not in stored}
    unused = {"features": run["backbone"] == IMPORTED, "tune": not config.get("tune.enabled")}
    return {key: value for key, value in config.items() if not unused.get(key.partition(".")[0])}


def _base(method: str, preset: str) -> list[str]:
    if method == "scen":
        return [preset]
    return [method] if preset == "default" else [method, f"{preset}'s features"]


def has_paper_features(run: TableRow) -> bool | None:
    """None for imported features, as nothing records what made them."""
    if run["backbone"] == IMPORTED:
        return None
    config = settings(run["config"])
    return not config.get("tune.enabled") and all(
        config.get(key) == value
        for key, value in _preset("paper", "scen").items()
        if key.startswith("features.")
    )


@cache
def _preset(name: str, method: str) -> dict[str, Any]:
    """Empty for a preset that this version lacks. Of a user's method only the features are known."""
    if name not in presets():
        return {}
    if method in BUILT_IN:
        return flatten(resolve(name, method=method).model_dump())
    return {key: value for key, value in _preset(name, "scen").items() if key.startswith("features.")}


def _short_key(key: str) -> str:
    """Tuning has keys of the same names as training's, so they keep their branch."""
    return key if key.startswith("tune.") else key.rpartition(".")[2]


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return value if isinstance(value, str) else json.dumps(value)
