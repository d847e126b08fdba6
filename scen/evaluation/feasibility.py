"""Which unseen pairs the open world should keep. Axes: S states, O objects, D width."""

from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scen.evaluation.curve import Truth
from scen.evaluation.metrics import merit
from scen.evaluation.shortlist import Scorer, Shortlist, best_of, merge

THRESHOLDS = 10


def feasibility(
    states: Tensor,  # [S, D]
    objects: Tensor,  # [O, D]
    seen: Tensor,  # pair ids
) -> Tensor:  # [S * O]
    """The mean of two similarities: the object's to those seen with the state, and the other way round."""
    partners = torch.zeros(len(states) * len(objects), dtype=torch.bool, device=seen.device)
    partners = partners.index_fill(0, seen, True).view(len(states), len(objects))
    return ((_nearest_partner(objects, partners) + _nearest_partner(states, partners.T).T) / 2).flatten()


def _nearest_partner(embeddings: Tensor, partners: Tensor) -> Tensor:
    unit = normalize(embeddings, dim=1)
    cosines = unit @ unit.T
    unrelated = cosines.new_full((1, len(unit)), -1)  # For a word that training never shows.
    return torch.stack([torch.cat([cosines[row], unrelated]).amax(dim=0) for row in partners])


def choose_feasible(scorer: Scorer, truth: Truth, seen: Tensor, unseen: Tensor, scores: Tensor) -> Tensor:
    """The unseen pairs above the decile of `scores` that does best on these images, in one scoring pass."""
    if not len(unseen) or truth.is_seen.all():  # Without unseen images, dropping every pair would look best.
        return unseen
    tiers = unseen[scores[unseen].argsort(descending=True, stable=True)].chunk(THRESHOLDS)
    best_seen = best_of(scorer, seen, 1)
    kept = accumulate((best_of(scorer, tier, 1) for tier in tiers), merge)
    merits = [merit(Shortlist(best_seen, best_unseen), truth) for best_unseen in kept]
    last = max(range(len(tiers)), key=lambda tier: (merits[tier], tier))  # A tie drops less.
    return torch.cat(tiers[: last + 1]).sort().values
