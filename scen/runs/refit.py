"""A final model: a finished run's recipe and choices, on every labelled image of its dataset."""

from collections import defaultdict

import torch

from scen.calibration.choices import acceptance_on
from scen.calibration.final import (
    Label,
    calibrate_final,
    complete_label,
    expected_share,
    rare_share,
    translate,
)
from scen.calibration.model import CalibratedModel
from scen.datasets.assembly import MAX_PAIRS, MAX_WORDS
from scen.datasets.dataset import PartialRow, open_dataset, read_partial, read_samples
from scen.errors import ScenError
from scen.methods.data import Examples, TrainingData
from scen.pairs import SPLITS, Vocabulary
from scen.records import digest
from scen.runs.features import ensure_features, features_for, from_frozen
from scen.runs.finals import reusable_final
from scen.runs.half_precision import load_training_features
from scen.runs.run import Run, run_key
from scen.runs.training import record, train_with_checkpoints, with_backbone
from scen.runs.weights import restore
from scen.store.store import Store
from scen.tuning.tuner import start_training


def refit_run(
    store: Store, run: Run, device: torch.device, method: str | None = None, force_id: str | None = None
) -> Run:
    """`method` names the run's code, if that is not built in."""
    if final := reusable_final(store, run, force_id):
        return final
    held_out, plan = restore(run, store.get(run.weights), device, method), run.plan.as_final()
    dataset = open_dataset(store, plan.dataset)
    train, val, test = (read_samples(store, dataset, split) for split in SPLITS)
    pairs = torch.cat([torch.from_numpy(each.pairs) for each in (train, val, test)]).to(device)
    rare, partial = rare_share(pairs), read_partial(store, dataset)

    names = list(map(run.vocabulary.names, pairs.tolist()))
    names += _completed(store, run, held_out, partial, expected_share(rare))
    vocabulary, ids = _vocabulary(run.vocabulary, names)
    contents = [*train.contents, *val.contents, *test.contents, *(row.content for row in partial)]
    ensure_features(store, plan, contents, device)
    everything = Examples(load_training_features(store, plan, contents).to(device), ids.to(device))
    trained_on, validated_on = len(train.contents), len(train.contents) + len(val.contents)
    frozen = everything.features[trained_on : len(pairs)].float()  # Of validation and test.
    data = TrainingData(
        vocabulary,
        everything,
        Examples(frozen[: len(val.contents)], everything.pairs[trained_on:validated_on]),
        tuple(translate(dataset.pairs["val"], run.vocabulary, vocabulary)),
        dataset.allowed and tuple(translate(dataset.allowed, run.vocabulary, vocabulary)),
        chosen={"epoch": run.best_epoch} | held_out.method.chosen,
    )
    data, images = with_backbone(store, plan, data, contents, val.contents)
    trainer = start_training(data, held_out.method.config, run.seed, images)
    # A checkpoint is of no use once --force has trained the held-out run afresh.
    train_with_checkpoints(store, plan.run_id(run.seed), digest(run.weights, force_id), trainer)

    scored = Examples(
        from_frozen(store, plan, held_out, val.contents + test.contents, frozen), pairs[trained_on:]
    )
    acceptance = acceptance_on(held_out, everything.features[:trained_on], scored)
    trained = trainer.trained()
    model = calibrate_final(trained.method, data, held_out, acceptance, rare)
    inherited = {name: getattr(run, name) for name in ("history", "best_epoch", "cautions")}
    final, weights = record(
        plan, run.seed, trained, model, force_id=force_id, held_out=run.run_id, **inherited
    )
    store.put("models", weights, ".safetensors")
    if twin := reusable_final(store, run, force_id):
        return twin
    store.write(run_key(final.run_id), final)
    return final


def _completed(
    store: Store, run: Run, model: CalibratedModel, rows: list[PartialRow], share: float
) -> list[tuple[str, str]]:
    """One pair for each partly labelled row. The held-out model has seen none of them."""
    if not rows:
        return []
    features = features_for(store, run.plan, model, [row.content for row in rows])
    places: dict[Label, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        places[row.states, row.objects].append(place)
    pairs: dict[int, tuple[str, str]] = {}
    for label, group in places.items():
        pairs.update(zip(group, complete_label(model, label, features[group], share), strict=True))
    return [pairs[place] for place in range(len(rows))]


def _vocabulary(earlier: Vocabulary, names: list[tuple[str, str]]) -> tuple[Vocabulary, torch.Tensor]:
    """The earlier words with any new ones, and each of these pairs' ids. All of them are seen."""
    states = tuple(sorted({*earlier.states, *(state for state, _ in names)}))
    objects = tuple(sorted({*earlier.objects, *(object_ for _, object_ in names)}))
    if max(len(states), len(objects)) > MAX_WORDS or len(states) * len(objects) > MAX_PAIRS:
        raise ScenError(
            f"With its partly labelled rows, the dataset has {len(states):,} states and {len(objects):,} "
            f"objects. The limits are {MAX_WORDS:,} of each and {MAX_PAIRS:,} combinations. Merge rare names."
        )
    ids = torch.tensor(Vocabulary(states=states, objects=objects, seen=()).ids(names))
    return Vocabulary(states=states, objects=objects, seen=ids.unique().tolist()), ids
