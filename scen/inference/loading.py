"""From a run in a store, or an exported folder, to a predictor."""

import os
from contextlib import ExitStack
from pathlib import Path

from scen.devices import open_device, parse_devices
from scen.errors import ScenError
from scen.features.backbone import Backbone
from scen.features.extractor import has_checksum, unpacked
from scen.features.network import Network
from scen.inference.export import BACKBONE, MANIFEST, WEIGHTS
from scen.inference.predictor import Predictor
from scen.methods.catalog import method_name
from scen.runs.references import find_run
from scen.runs.run import Run
from scen.runs.weights import restore
from scen.store.store import default_store, open_store, parse_manifest
from scen.tuning.backbones import Both, load_tuned


def load(
    run: str | os.PathLike[str] | Run,
    *,
    store: str | os.PathLike[str] | None = None,
    device: str | None = None,
    method: str | type | None = None,
) -> Predictor:
    """`run` is an exported folder, or in the store an id, a prefix, `latest:NAME` or `production:NAME`.

    A run of your own method needs `method`: its class, or package.module:Class.
    """
    where = open_device(parse_devices(device or os.environ.get("SCEN_DEVICES"))[0])
    folder = Path("" if isinstance(run, Run) else run).expanduser()
    with ExitStack() as cleanup:
        if not isinstance(run, Run) and ((folder / MANIFEST).is_file() or len(folder.parts) > 1):
            found, weights = _read_export(folder)
            backbone = folder / BACKBONE
        else:
            source = open_store(os.fspath(store or default_store()))
            found = run if isinstance(run, Run) else find_run(source, os.fspath(run))
            weights = source.get(found.weights)
            if found.plan.extractor:
                backbone = cleanup.enter_context(unpacked(found.plan.extractor.weights, source))
        model = restore(found, weights, where, method_name(method) if method else None)
        if not (extractor := found.plan.extractor):
            return Predictor(found, model)
        frozen = Backbone(extractor, backbone)
        whole = Both(load_tuned(extractor, backbone, model.backbone), frozen) if model.backbone else frozen
    return Predictor(found, model, Network(extractor, whole, where))


def _read_export(folder: Path) -> tuple[Run, bytes]:
    if not (folder / MANIFEST).is_file():
        raise ScenError(f"{folder} has no {MANIFEST}. Give a folder that `scen export` wrote, or a run id.")
    run = parse_manifest((folder / MANIFEST).read_bytes(), Run, str(folder / MANIFEST))
    for name, key in run.plan.extractor.weights.files.items() if run.plan.extractor else ():
        _verified(folder / BACKBONE / name, key)
    return run, _verified(folder / WEIGHTS, run.weights).read_bytes()


def _verified(path: Path, key: str) -> Path:
    if not has_checksum(path, key):
        raise ScenError(f"{path} is missing or damaged. Copy the folder again, or export it again.")
    return path
