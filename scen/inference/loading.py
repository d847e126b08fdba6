"""From a run in a store, or an exported folder, to a predictor."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from scen.devices import chosen_devices, open_device
from scen.errors import ScenError
from scen.features.extractor import has_checksum, unpacked
from scen.methods.catalog import method_name
from scen.runs.references import find_run
from scen.runs.run import Run
from scen.store.store import default_store, open_store, parse_manifest

if TYPE_CHECKING:
    from scen.inference.predictor import Predictor

# The parts of an exported folder.
MANIFEST = "scen.json"
WEIGHTS = "model.safetensors"
BACKBONE = "backbone"


class _Files(NamedTuple):
    run: Run
    weights: bytes
    backbone: Path | None


def load(
    run: str | os.PathLike[str] | Run,
    *,
    store: str | os.PathLike[str] | None = None,
    device: str | None = None,
    method: str | type | None = None,
) -> "Predictor":  # noqa: UP037  Or inspect.signature fails on it.
    """`run` is an exported folder, or in the store an id, a prefix, `latest:NAME` or `production:NAME`.

    A run of your own method needs `method`: its class, or package.module:Class.
    """
    with ExitStack() as cleanup, ThreadPoolExecutor(1) as pool:
        verifying = pool.submit(_find, run, store, cleanup)  # It takes seconds, and so do these imports.
        from scen.features.backbone import Backbone
        from scen.features.network import Network
        from scen.inference.predictor import Predictor
        from scen.runs.weights import restore
        from scen.tuning.backbones import Both, load_tuned

        where = open_device(chosen_devices(device)[0])
        found, weights, backbone = verifying.result()
        model = restore(found, weights, where, method_name(method) if method else None)
        if not (backbone and (extractor := found.plan.extractor)):
            return Predictor(found, model)
        frozen = Backbone(extractor, backbone)
        whole = Both(load_tuned(extractor, backbone, model.backbone), frozen) if model.backbone else frozen
    return Predictor(found, model, Network(extractor, whole, where))


def _find(
    run: str | os.PathLike[str] | Run, store: str | os.PathLike[str] | None, cleanup: ExitStack
) -> _Files:
    folder = Path("" if isinstance(run, Run) else run).expanduser()
    if not isinstance(run, Run) and ((folder / MANIFEST).is_file() or len(folder.parts) > 1):
        return _read_export(folder)
    source = open_store(os.fspath(store or default_store()))
    found = run if isinstance(run, Run) else find_run(source, os.fspath(run))
    extractor = found.plan.extractor
    backbone = cleanup.enter_context(unpacked(extractor.weights, source)) if extractor else None
    return _Files(found, source.get(found.weights), backbone)


def _read_export(folder: Path) -> _Files:
    if not (folder / MANIFEST).is_file():
        raise ScenError(f"{folder} has no {MANIFEST}. Give a folder that `scen export` wrote, or a run id.")
    run = parse_manifest((folder / MANIFEST).read_bytes(), Run, str(folder / MANIFEST))
    for name, key in run.plan.extractor.weights.files.items() if run.plan.extractor else ():
        _verified(folder / BACKBONE / name, key)
    return _Files(run, _verified(folder / WEIGHTS, run.weights).read_bytes(), folder / BACKBONE)


def _verified(path: Path, key: str) -> Path:
    if not has_checksum(path, key):
        raise ScenError(f"{path} is missing or damaged. Copy the folder again, or export it again.")
    return path
