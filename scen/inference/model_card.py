"""The README of an export: what the model knows, how to use it, and how well it does."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from jinja2 import StrictUndefined, Template

from scen.calibration.records import CoveragePoint
from scen.datasets.dataset import open_dataset
from scen.features.pixels import centre_box
from scen.methods.catalog import BUILT_IN
from scen.results.formats import printable, render
from scen.results.query import Table
from scen.results.recipes import recipe
from scen.results.summary import summarise_runs
from scen.results.variants import final_note
from scen.runs.publication import plan_columns
from scen.runs.run import Run
from scen.store.store import Store


def model_card(run: Run, store: Store | None = None, *, onnx: bool = False) -> str:
    """With no store, it lacks the figures on held-out images."""
    text = Path(__file__).with_suffix(".jinja").read_text(encoding="utf-8")
    template: Template = Template(
        text, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return template.render(
        run=run,
        use=printable(_use(run)),
        final_note=run.held_out and final_note(run.run_id, run.held_out),
        facts=_markdown(["fact", "value"], _facts(run)),
        accuracy=_accuracy(store, run) if store else None,
        coverage=run.coverage
        and _markdown(["coverage", "precision", "least probability"], _tenths(run.coverage)),
        onnx=onnx,
        centre_box=inspect.getsource(centre_box),
    )


def _use(run: Run) -> str:
    method = run.plan.method
    if run.plan.extractor:
        return f"scen predict THIS_FOLDER photo.jpg{'' if method in BUILT_IN else f' --method {method}'}"
    option = "" if method in BUILT_IN else f', method="{method}"'
    return f'scen.load("THIS_FOLDER"{option}).predict_features(features)'


def _facts(run: Run) -> list[tuple[object, ...]]:
    plan, vocabulary = run.plan, run.vocabulary
    return [
        ("dataset", f"{plan.dataset.name}, version {plan.dataset.fingerprint}"),
        ("method", plan.method),
        ("recipe", recipe(plan_columns(plan), None)),
        ("backbone", plan.backbone + (", beside a tuned copy of it" if run.is_tuned else "")),
        ("trained", f"{run.finished_at:%Y-%m-%d}"),
        ("states", ", ".join(vocabulary.states)),
        ("objects", ", ".join(vocabulary.objects)),
        ("seen pairs", len(vocabulary.seen)),
        *(("caution", caution) for caution in run.cautions),
    ]


def _accuracy(store: Store, run: Run) -> dict[str, object]:
    """Of a final model, these are its held-out run's."""
    dataset = open_dataset(store, run.plan.dataset)
    held_out: list[tuple[object, ...]] = [
        (split, *dataset.vocabulary.names(pair))
        for split, pairs in dataset.pairs.items()
        for pair in sorted(set(pairs) - set(dataset.vocabulary.seen))
    ]
    return {
        "images": f"{dataset.splits['train'].images:,}",
        "figures": render(summarise_runs(store, [run.held_out or run.run_id]), "markdown"),
        "pairs": _markdown(["split", "state", "object"], held_out),
    }


def _tenths(points: Sequence[CoveragePoint]) -> list[tuple[object, ...]]:
    """The points nearest to each tenth of coverage."""
    nearest = (min(points, key=lambda point: abs(point.coverage - tenth / 10)) for tenth in range(1, 11))
    return [
        (round(100 * point.coverage, 1), round(100 * point.precision, 1), point.probability)
        for point in dict.fromkeys(nearest)
    ]


def _markdown(columns: list[str], rows: list[tuple[object, ...]]) -> str:
    return render(Table(columns, rows), "markdown")
