"""A run as a folder that predicts with no store and no network."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from scen.datasets.dataset import open_dataset
from scen.errors import ScenError
from scen.features.extractor import unpacked
from scen.methods.catalog import BUILT_IN
from scen.results.formats import printable, render
from scen.results.query import Table
from scen.results.summary import summarise_runs
from scen.runs.run import Run
from scen.store.store import Store

MANIFEST = "scen.json"
WEIGHTS = "model.safetensors"
BACKBONE = "backbone"


def export(store: Store, run: Run, folder: Path) -> None:
    with new_export(folder, run, store.get(run.weights), _held_out_sections(store, run)) as draft:
        if run.plan.extractor:
            with unpacked(run.plan.extractor.weights, store) as backbone:
                (draft / BACKBONE).mkdir()
                for file in backbone.iterdir():
                    shutil.copyfile(file, draft / BACKBONE / file.name)


@contextmanager
def new_export(folder: Path, run: Run, weights: bytes, sections: str = "") -> Iterator[Path]:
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
        (draft / "README.md").write_text(_model_card(run) + sections, encoding="utf-8")
        yield draft
        draft.replace(folder)


def _model_card(run: Run) -> str:
    plan, vocabulary = run.plan, run.vocabulary
    facts: list[tuple[str, object]] = [
        ("dataset", f"{plan.dataset.name}, version {plan.dataset.fingerprint}"),
        ("method", plan.method),
        ("preset", plan.preset),
        ("backbone", plan.backbone),
        ("trained", f"{run.finished_at:%Y-%m-%d}"),
        ("states", ", ".join(vocabulary.states)),
        ("objects", ", ".join(vocabulary.objects)),
        ("seen pairs", len(vocabulary.seen)),
        *(("caution", caution) for caution in run.cautions),
    ]
    own = plan.method not in BUILT_IN
    if plan.extractor:
        use = f"scen predict THIS_FOLDER photo.jpg{f' --method {plan.method}' if own else ''}"
    else:
        option = f', method="{plan.method}"' if own else ""
        use = f'scen.load("THIS_FOLDER"{option}).predict_features(features)'
    return f"""# SCEN model {run.run_id}

It names the state and the object in an image, also in pairs that training never showed. It knows only
the words below, and always names a pair, even for an image that shows none. The backbone has its own licence.

    {printable(use)}

{render(Table(["fact", "value"], facts), "markdown")}
"""


def _held_out_sections(store: Store, run: Run) -> str:
    dataset, vocabulary = open_dataset(store, run.plan.dataset), run.vocabulary
    held_out = [
        (split, *vocabulary.names(pair))
        for split, pairs in dataset.pairs.items()
        for pair in sorted(set(pairs) - set(vocabulary.seen))
    ]
    return f"""## Accuracy, in percent

It was trained on {dataset.splits["train"].images:,} images, and scored on others.

{render(summarise_runs(store, [run.run_id]), "markdown")}
## Held-out pairs

No image of these pairs was trained on.

{render(Table(["split", "state", "object"], held_out), "markdown")}"""
