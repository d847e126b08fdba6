"""Variants against the first of them, on images that all of them scored."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from scen.errors import ScenError
from scen.results.figures import FIGURES, read_figures
from scen.results.intervals import Floats, Images, Seeds, exact_aucs, margin
from scen.results.query import TableRow, query
from scen.results.variants import Variant
from scen.results.verdicts import Gain, Verdict, judge
from scen.store.store import Store

# A row for each image that every run scored, and whose pair all count alike as seen or unseen.
_SHARED = """
    SELECT dense_rank() OVER (ORDER BY true_state, true_object), true_is_seen,
        list(turning_bias ORDER BY list_position($1, run_id))
    FROM (
        SELECT *, row_number() OVER (PARTITION BY run_id, content, true_state, true_object) AS occurrence
        FROM predictions
        WHERE run_id IN $1 AND fingerprint = $2 AND split = $3 AND world = 'closed' AND rank = 1
    )
    GROUP BY content, true_state, true_object, true_is_seen, occurrence HAVING count(*) = len($1)
    ORDER BY content, true_state, true_object
"""


class Comparison(NamedTuple):
    variants: list[Variant]  # Their runs have their figures, and the baseline is first.
    gains: list[Gain]  # Of all but the baseline.
    split: str
    column: str  # The figure that the gains are in.
    notes: list[str]  # What limits the verdicts, a sentence each.

    def sentences(self, names: Sequence[str]) -> list[str]:
        """Each verdict in full, with the variants so named."""
        return [gain.sentence(name, names[0]) for name, gain in zip(names[1:], self.gains, strict=True)]


class _Scores(NamedTuple):
    images: Images
    turning_biases: dict[str, Floats]  # By run id. NaN in tables from before that column.

    @property
    def old_runs(self) -> list[str]:
        return [run_id for run_id, biases in self.turning_biases.items() if np.isnan(biases).any()]

    def of(self, runs: Sequence[TableRow]) -> Floats:
        return np.array([self.turning_biases[run["run_id"]] for run in runs])


def compare(store: Store, variants: Sequence[Variant]) -> Comparison:
    """On test if all were scored on it, and otherwise on validation."""
    if not variants:
        return Comparison([], [], "val", "val_auc", ["The study has only trials so far, and no final runs."])
    figures = read_figures(store, sorted({run["run_id"] for variant in variants for run in variant.runs}))
    fingerprint, split = _common_split(variants, figures)
    variants = [
        one._replace(runs=[{**run, **figures.get((run["run_id"], fingerprint), {})} for run in one.runs])
        for one in variants
    ]
    scored = [[run for run in one.runs if run.get(f"{split}_images")] for one in variants]
    scores = _read_scores(
        store, sorted({run["run_id"] for runs in scored for run in runs}), fingerprint, split
    )
    column, notes = f"{split}_auc", _limits(scored, scores, split)
    if any(run["fingerprint"] != fingerprint for runs in scored for run in runs):
        column = f"{split}_auc_exact"
        scored = [_on_shared_images(runs, scores, column) for runs in scored]
        variants = [one._replace(runs=runs) for one, runs in zip(variants, scored, strict=True)]
        notes.append(
            "Not all were trained on this data, so the figure is the exact AUC on the "
            f"{len(scores.images.pairs):,} {split} images of version {fingerprint[:6]} that they share."
        )
    gains = [_gain(scored[0], runs, column, scores) for runs in scored[1:]]
    judged = any(gain.verdict != Verdict.SAME for gain in gains)
    finals = [one.note for one in variants if one.note]
    return Comparison(list(variants), gains, split, column, finals + notes if judged else finals)


def _common_split(variants: Sequence[Variant], figures: dict[tuple[str, str], TableRow]) -> tuple[str, str]:
    """A fingerprint and a split with an AUC if there is one; then the last variant's own data; then test."""
    scored = [
        {
            (fingerprint, split): row[f"{split}_auc"] is not None
            for (run_id, fingerprint), row in figures.items()
            for split in ("val", "test")
            if f"{split}_auc" in row and any(run["run_id"] == run_id for run in variant.runs)
        }
        for variant in variants
    ]
    first, last = variants[0].runs[0], variants[-1].runs[0]
    if not (common := sorted(key for key in scored[0] if all(key in other for other in scored))):
        both = [f"{run['config_id']} (on {run['dataset']}@{run['fingerprint'][:6]})" for run in (first, last)]
        raise ScenError(
            f"No fair comparison: {_listed(both)} were never scored on the same split of the same data. "
            f"Score runs {first['run_id']} and {last['run_id']} on one dataset "
            "with `scen evaluate RUN DATASET`."
        )
    return max(common, key=lambda key: (scored[0][key], key[0] == last["fingerprint"], key[1] == "test"))


def _read_scores(store: Store, run_ids: list[str], fingerprint: str, split: str) -> _Scores:
    rows = query(store, _SHARED, [run_ids, fingerprint, split], runs=run_ids).rows
    pairs, is_seen, biases = ([row[index] for row in rows] for index in range(3))
    by_run = np.array(biases, np.float64).reshape(len(rows), len(run_ids)).T
    images = Images(np.array(pairs, np.int64), np.array(is_seen, np.bool_))
    return _Scores(images, dict(zip(run_ids, by_run, strict=True)))


def _on_shared_images(runs: list[TableRow], scores: _Scores, column: str) -> list[TableRow]:
    """Each run left out the images that it trained on, so their published figures do not compare."""
    if scores.old_runs:
        raise ScenError(
            f"No fair comparison yet. Run `scen evaluate RUN DATASET` for {_listed(scores.old_runs)}."
        )
    if not scores.images.fewest_pairs:
        raise ScenError(
            "No fair comparison: an AUC needs images of seen and of unseen pairs that both scored, and that "
            "neither trained on. Train both configs on one version of the dataset."
        )
    aucs = exact_aucs(scores.of(runs), scores.images).tolist()
    return [run | dict.fromkeys(FIGURES) | {column: auc} for run, auc in zip(runs, aucs, strict=True)]


def _gain(baseline: list[TableRow], runs: list[TableRow], column: str, scores: _Scores) -> Gain:
    if any(run[column] is None for run in baseline + runs):
        return Gain(Verdict.FEW_PAIRS)
    if runs[0]["config_id"] == baseline[0]["config_id"]:
        return Gain(Verdict.SAME)
    value = fmean(run[column] for run in runs) - fmean(run[column] for run in baseline)
    if any(run["run_id"] in scores.old_runs for run in baseline + runs):
        return Gain(Verdict.OLD_SCORES, value)
    if scores.images.fewest_pairs < 2:
        return Gain(Verdict.FEW_PAIRS, value)
    first, second = (
        Seeds(np.array([run[column] for run in own]), scores.of(own)) for own in (baseline, runs)
    )
    return judge(value, margin(first, second, scores.images), covers_seeds=min(len(baseline), len(runs)) > 1)


def _limits(scored: list[list[TableRow]], scores: _Scores, split: str) -> list[str]:
    notes = []
    if split == "val":
        notes.append("This is validation, on which the models were chosen. `scen evaluate` scores test.")
    if min(map(len, scored)) == 1 and scores.images.fewest_pairs >= 2:
        notes.append(
            "One seed cannot show luck with seeds, so its interval leaves that out. Use `--seeds 3`."
        )
    if scores.old_runs:
        notes.append(f"`scen evaluate RUN` gives the interval. Run it for {_listed(scores.old_runs)}.")
    if scores.images.fewest_pairs < 2:
        notes.append("An interval needs images of at least two seen and two unseen pairs.")
    return notes


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
