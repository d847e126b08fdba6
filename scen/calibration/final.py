"""A final model has no validation, so its decisions come from its held-out run and from its labels."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from scen.calibration.acceptance import Acceptance
from scen.calibration.choices import open_world_prior, references_of
from scen.calibration.model import CalibratedModel
from scen.methods.data import TrainingData, split_candidates
from scen.methods.protocol import Method
from scen.pairs import Vocabulary

LEAST_UNSEEN_SHARE = 0.05  # So that a set with many images of every pair still names new ones.
Label = tuple[tuple[str, ...], tuple[str, ...]]  # The acceptable states and objects. Empty for any.


def rare_share(pairs: Tensor) -> float:
    """Good and Turing's estimate of how often a new image shows none of these: the share that occur once."""
    return int((pairs.unique(return_counts=True)[1] == 1).sum()) / len(pairs)


def expected_share(rare: float) -> float:
    return min(max(rare, LEAST_UNSEEN_SHARE), 0.5)


def complete_label(
    model: CalibratedModel, label: Label, features: Tensor, share: float
) -> list[tuple[str, str]]:
    """For each image, the likeliest of the label's pairs. A word that the model lacks is taken as it is."""
    vocabulary, bias = model.method.vocabulary, model.calibration["open"].expecting(share).bias
    states, new_state = _places(label[0], vocabulary.states)
    objects, new_object = _places(label[1], vocabulary.objects)
    pairs = (states[:, None] * len(vocabulary.objects) + objects).flatten().to(features.device)
    is_seen, is_feasible = torch.isin(pairs, model.method.seen), torch.isin(pairs, model.feasible)
    unseen = is_feasible if (is_seen | is_feasible).any() else ~is_seen
    decision = model.decision("open")._replace(seen=pairs[is_seen], unseen=pairs[unseen])
    best = decision.shortlist(model.scorer(features, "open"), 1).ranked(bias, 1).pairs[:, 0]
    named = map(vocabulary.names, best.tolist())
    return [(new_state or state, new_object or object_) for state, object_ in named]


def _places(given: tuple[str, ...], known: tuple[str, ...]) -> tuple[Tensor, str | None]:
    """The known words to choose among, and any new word. Beside a new one, the choice is free."""
    new = min(set(given) - set(known), default=None)
    return torch.tensor([place for place, name in enumerate(known) if new or not given or name in given]), new


def calibrate_final(
    method: Method[Any], data: TrainingData, held_out: CalibratedModel, acceptance: Acceptance, rare: float
) -> CalibratedModel:
    vocabulary, earlier = method.vocabulary, held_out.method
    kept = {*earlier.vocabulary.seen, *held_out.feasible.tolist()}
    ruled_out = set(range(earlier.vocabulary.pair_count)) - kept
    candidates = set(data.allowed or range(vocabulary.pair_count))
    candidates -= set(translate(ruled_out, earlier.vocabulary, vocabulary))
    _, feasible = split_candidates(candidates, vocabulary, method.seen.device)
    return CalibratedModel(
        method,
        open_world_prior(method, earlier.chosen.get("plausibility", 0)),
        feasible,
        {world: each.expecting(expected_share(rare)) for world, each in held_out.calibration.items()},
        acceptance._replace(
            references=references_of(method, data.train.features), rare_share=torch.tensor(rare)
        ),
    )


def translate(pairs: Iterable[int], source: Vocabulary, target: Vocabulary) -> list[int]:
    """The target must have all of the source's words."""
    return [pair for pair in target.ids(list(map(source.names, pairs))) if pair is not None]
