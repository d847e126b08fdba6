"""An id of the code that shapes a result. Comments, docstrings and layout do not change it."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from scen.records import digest

# These move bytes and report, and shape no number.
PLUMBING = ("scen.store", "scen.errors", "scen.progress", "scen.read_ahead", "scen.devices")


@cache
def code_id(*modules: str, skip: tuple[str, ...] = ()) -> str:
    """Covers the modules and all that they import, but for `skip` and installed libraries. Nothing is run."""
    packages = {module.partition(".")[0] for module in modules}
    prefixes = tuple(f"{name}." for name in (*PLUMBING, *skip))
    found: dict[str, str | None] = {"scen": None}  # Its top level only lists the public names.
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module in found or f"{module}.".startswith(prefixes):
            continue
        found[module] = None
        if path := _source_file(module, packages):
            parent = module.rpartition(".")[0]
            found[module], imports = _parse(path.read_bytes(), module if path.stem == "__init__" else parent)
            waiting += [*imports, parent or module]
    return digest({module: source for module, source in found.items() if source})


@cache
def _parse(source: bytes, package: str) -> tuple[str, list[str]]:
    """The digest of a module's syntax, and the names that it imports."""
    tree = ast.parse(source)
    return digest(repr(_structure(tree))), list(_imports(tree, package))


def _source_file(module: str, packages: set[str]) -> Path | None:
    top, *rest = module.split(".")
    for root in _roots(top):
        if top in packages or not {"site-packages", "dist-packages"} & set(root.parts):
            stem = root.joinpath(*rest)
            for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if path.is_file():
                    return path
    return None


def _roots(top: str) -> list[Path]:
    """Where a top-level package or module lies, without `.py`."""
    with suppress(ValueError):  # A script or a notebook is no module that can be found.
        if top not in sys.stdlib_module_names and (spec := find_spec(top)):
            folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
            return folders or [Path(spec.origin or top).with_suffix("")]
    return []


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    match node:
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level) if package or not level:
            base = resolve_name("." * level + (module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in names))
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=others):
            yield from (name for child in others for name in _imports(child, package))
        case ast.Module() | ast.stmt() | ast.excepthandler() | ast.match_case():
            yield from (name for child in ast.iter_child_nodes(node) for name in _imports(child, package))


def _structure(node: object) -> object:
    """Unlike `ast.dump`, it is the same under every version of Python, so workers may differ in that."""
    if isinstance(node, list):
        return [_structure(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: _structure(value) for name, value in ast.iter_fields(node) if value is not None}
    return type(node).__name__, {name: value for name, value in fields.items() if value}


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
