"""Score a finished run on one split of a dataset, in both worlds."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch

from scen.datasets.dataset import Samples, Version, open_dataset
from scen.evaluation.curve import Sweep
from scen.evaluation.decision import Ranking
from scen.evaluation.metrics import defined, measure
from scen.methods.data import truth_of
from scen.pairs import WORLDS, HeldOutSplit, Vocabulary
from scen.results.schemas import to_parquet
from scen.runs.cases import select_cases
from scen.runs.features import features_for
from scen.runs.run import Evaluation, Run, Scores, evaluation_code, evaluation_key, reusable_evaluation
from scen.runs.weights import restore
from scen.store.store import Store

TOPK = 3


def evaluate_run(
    store: Store,
    run: Run,
    version: Version,
    split: HeldOutSplit,
    device: torch.device,
    method: str | None = None,
) -> Evaluation:
    """`method` names the run's code, if that is not built in."""
    if evaluation := reusable_evaluation(store, run, version, split):
        return evaluation
    model = restore(run, store.get(run.weights), device, method)
    cases = select_cases(store, run, open_dataset(store, version), split)
    features = features_for(store, run.plan, model, cases.samples.contents)
    truth = truth_of(torch.from_numpy(cases.samples.pairs).to(device), run.vocabulary)

    metrics: list[dict[str, Any]] = []
    curves: list[dict[str, Any]] = []
    predictions = []
    for world in WORLDS:
        keys = {"run_id": run.run_id, "fingerprint": version.fingerprint, "split": split, "world": world}
        scorer = model.scorer(features, world)
        decision = model.decision(world, cases.pairs if world == "closed" else None)
        best = decision.shortlist(scorer, TOPK)
        counts = {
            "candidates": len(decision.seen) + len(decision.unseen),
            "images": len(features),
            "excluded_images": cases.excluded,
        }
        for k in range(1, TOPK + 1):
            measured = measure(best, truth, k, len(run.vocabulary.objects), decision.bias)
            metrics.append({**keys, "topk": k, **counts, **measured._asdict()})
            curves += [
                {**keys, "topk": k, "bias": defined(bias), "seen": defined(seen), "unseen": defined(unseen)}
                for bias, seen, unseen in zip(*Sweep(best, truth, k).standard(), strict=True)
            ]
        predictions.append(
            _predictions(
                keys, cases.samples, decision.rank(scorer, best, TOPK), Sweep(best, truth, 1), run.vocabulary
            )
        )

    rows = {"metrics": metrics, "curves": curves, "predictions": pa.concat_tables(predictions)}
    tables = {table: store.put("tables", to_parquet(table, rows[table]), ".parquet") for table in rows}
    closed = Scores(auc=metrics[0]["auc"], hm=metrics[0]["hm"])
    evaluation = Evaluation(
        dataset=version,
        split=split,
        weights=run.weights,
        closed=closed,
        tables=tables,
        calibration=run.calibration,
        code=evaluation_code(),
    )
    store.write(evaluation_key(run, version, split), evaluation)
    return evaluation


def _predictions(
    keys: dict[str, str], samples: Samples, ranking: Ranking, top1: Sweep, vocabulary: Vocabulary
) -> pa.Table:
    ranked = ranking.pairs.cpu().numpy()
    rows, ranks = np.nonzero(ranked >= 0)
    columns = {name: pa.repeat(value, len(rows)) for name, value in keys.items()}
    columns |= {
        "image": pa.array(samples.images).take(rows),
        "content": pa.array(samples.contents).take(rows),
        "rank": ranks + 1,
        "probability": ranking.probabilities.cpu().numpy()[rows, ranks],
        "turning_bias": top1.turning_biases.cpu().numpy()[rows],
    }
    for prefix, pairs in (("true_", samples.pairs[rows]), ("", ranked[rows, ranks])):
        states, objects = np.divmod(pairs, len(vocabulary.objects))
        columns[f"{prefix}state"] = pa.array(vocabulary.states).take(states)
        columns[f"{prefix}object"] = pa.array(vocabulary.objects).take(objects)
        columns[f"{prefix}is_seen"] = np.isin(pairs, vocabulary.seen)
    return pa.table(columns)
