"""From a run in a store, or an exported folder, to a predictor."""

import os
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from scen.devices import open_device, parse_devices
from scen.errors import ScenError
from scen.features.backbone import Backbone
from scen.features.extractor import unpacked
from scen.features.network import Network
from scen.inference.export import BACKBONE, MANIFEST, WEIGHTS
from scen.inference.predictor import Predictor
from scen.methods.catalog import method_name
from scen.runs.run import Run, find_run
from scen.runs.weights import restore
from scen.store.store import default_store, open_store, parse_manifest, sha256


def load(
    run: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] | None = None,
    device: str | None = None,
    method: str | type | None = None,
) -> Predictor:
    """`run` is an exported folder, or an id, a unique prefix, `latest:NAME` or `latest` in the store.

    A run of your own method needs `method`: its class, or package.module:Class.
    """
    where = open_device(parse_devices(device or os.environ.get("SCEN_DEVICES"))[0])
    folder = Path(run).expanduser()
    with ExitStack() as cleanup:
        if (folder / MANIFEST).is_file() or len(folder.parts) > 1:
            found, weights = _read_export(folder)
            backbone = folder / BACKBONE
        else:
            source = open_store(os.fspath(store or default_store()))
            found = find_run(source, os.fspath(run))
            weights = source.get(found.weights)
            if found.plan.extractor:
                backbone = cleanup.enter_context(unpacked(found.plan.extractor.weights, source))
        model = restore(found, weights, where, method_name(method) if method else None)
        extractor = found.plan.extractor
        network = Network(extractor, Backbone(extractor, backbone), where) if extractor else None
    return Predictor(found, model, network)


def _read_export(folder: Path) -> tuple[Run, bytes]:
    if not (folder / MANIFEST).is_file():
        raise ScenError(f"{folder} has no {MANIFEST}. Give a folder that `scen export` wrote, or a run id.")
    run = parse_manifest((folder / MANIFEST).read_bytes(), Run, str(folder / MANIFEST))
    for name, key in run.plan.extractor.weights.files.items() if run.plan.extractor else ():
        _verified(folder / BACKBONE / name, key)
    return run, _verified(folder / WEIGHTS, run.weights)


def _verified(path: Path, key: str) -> bytes:
    if not path.is_file() or sha256(data := path.read_bytes()) != PurePosixPath(key).stem:
        raise ScenError(f"{path} is missing or damaged. Copy the folder again, or export it again.")
    return data
