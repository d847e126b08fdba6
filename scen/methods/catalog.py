"""From a method's name to its class. Only here is code imported by name."""

import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scen.config import RunConfig
from scen.errors import ScenError
from scen.methods import configs

if TYPE_CHECKING:
    from scen.methods.protocol import Method


class BuiltIn(NamedTuple):
    path: str
    config: type[RunConfig]


BUILT_IN = {
    "scen": BuiltIn("scen.methods.scen.method:Scen", configs.ScenConfig),
    "probe": BuiltIn("scen.methods.probe:Probe", configs.ProbeConfig),
    "zero-shot": BuiltIn("scen.methods.zero_shot:ZeroShot", configs.ZeroShotConfig),
    "compcos": BuiltIn("scen.methods.compcos:CompCos", configs.CompCosConfig),
}


def method_name(method: str | type) -> str:
    path = method if isinstance(method, str) else f"{method.__module__}:{method.__qualname__}"
    return next((name for name, each in BUILT_IN.items() if each.path == path), path)


def config_class(name: str) -> type[RunConfig]:
    return BUILT_IN[name].config if name in BUILT_IN else method_class(name).Config


def module_of(name: str) -> str:
    return _parts(name)[0]


def method_class(name: str) -> type[Method[Any]]:
    """This runs the module's code, so `name` must come from the user and never from a store or an export."""
    from scen.methods.protocol import Method

    module, attribute = _parts(name)
    found = reduce(lambda outer, part: getattr(outer, part, None), attribute.split("."), _import(module))
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise ScenError(
            f"The module {module} has no subclass of scen.Method called {attribute} at its top level."
        )
    if not issubclass(found.Config, RunConfig):
        raise ScenError(f"{name}.Config must be a subclass of scen.TrainedConfig or scen.RunConfig.")
    return found


def _parts(name: str) -> tuple[str, str]:
    module, _, attribute = (BUILT_IN[name].path if name in BUILT_IN else name).partition(":")
    if not (attribute and all(map(str.isidentifier, module.split(".")))) or module.endswith(".py"):
        raise ScenError(
            f"There is no method '{name}'. Give {', '.join(BUILT_IN)}, or your own as package.module:Class "
            "(for mine.py in the working folder, mine:Class)."
        )
    return module, attribute


def _import(module: str) -> Any:
    if module.partition(".")[0] != "scen" and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ScenError(
            f"Cannot import {module}: {error}. Install it, or put it in the working folder or on PYTHONPATH. "
            "For a run on a cluster, every worker needs it installed or on its PYTHONPATH."
        ) from None
