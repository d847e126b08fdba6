"""A run as a folder that predicts with no store and no network."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from scen.errors import ScenError
from scen.features.extractor import Extractor, unpacked
from scen.inference.loading import BACKBONE, MANIFEST, WEIGHTS, load
from scen.inference.model_card import model_card
from scen.runs.run import Run
from scen.store.store import Store


def export(store: Store, run: Run, folder: Path, *, onnx: bool = False, method: str | None = None) -> None:
    """For `onnx`, a run of the user's own method needs that `method` named, as `scen.load` does."""
    extractor = run.plan.extractor
    if onnx and not extractor:
        raise ScenError(
            "This model was trained on imported features, so it has no backbone to take pixels. "
            "Export it without --onnx, or train on the images."
        )
    with new_export(folder, run, store.get(run.weights), model_card(run, store, onnx=onnx)) as draft:
        if extractor:
            _copy_backbone(store, extractor, draft / BACKBONE)
        if extractor and onnx:
            from scen.inference.onnx_graph import write_onnx

            write_onnx(load(draft, device="cpu", method=method), extractor.size, draft)


@contextmanager
def new_export(folder: Path, run: Run, weights: bytes, card: str | None = None) -> Iterator[Path]:
    """Yields the draft, for more files. The folder appears whole or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ScenError(f"{folder} is not an empty folder. Choose another, or empty it.")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".scen-") as scratch:
        draft = Path(scratch) / "export"
        draft.mkdir()
        (draft / MANIFEST).write_text(run.model_dump_json(), encoding="utf-8")
        (draft / WEIGHTS).write_bytes(weights)
        (draft / "README.md").write_text(card or model_card(run), encoding="utf-8")
        yield draft
        draft.replace(folder)


def _copy_backbone(store: Store, extractor: Extractor, target: Path) -> None:
    target.mkdir()
    with unpacked(extractor.weights, store) as folder:
        for file in folder.iterdir():
            shutil.copyfile(file, target / file.name)
