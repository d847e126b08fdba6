"""Which unseen pairs the open world should keep. Axes: S states, O objects, D width."""

from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scen.evaluation.curve import Truth
from scen.evaluation.metrics import validation_score
from scen.evaluation.shortlist import Scorer, Shortlist, best_of, merge

THRESHOLDS = 10


def feasibility(
    states: Tensor,  # [S, D]
    objects: Tensor,  # [O, D]
    seen: Tensor,  # pair ids
) -> Tensor:  # [S * O]
    """The mean of two similarities: the object's to those seen with the state, and the other way round."""
    partners = _partners(seen, len(states), len(objects))
    return ((_nearest_partner(objects, partners) + _nearest_partner(states, partners.T).T) / 2).flatten()


def plausibility(seen: Tensor, states: int, objects: int) -> Tensor:  # pair ids -> [S * O]
    """A log prior for unseen pairs, and 0 for seen ones, from the list of seen pairs alone.

    "Red shirt" is plausible if many paths such as red - dress - blue - shirt join its words.
    """
    partners = _partners(seen, states, objects).float()
    weighted = partners / (partners.sum(dim=1, keepdim=True) * partners.sum(dim=0)).clamp(min=1).sqrt()
    chain = torch.linalg.multi_dot
    paths: Tensor = (chain([partners, weighted.T, weighted]) + chain([weighted, weighted.T, partners])) / 2
    return ((paths + 0.02).log() * (1 - partners)).flatten()


def _partners(seen: Tensor, states: int, objects: int) -> Tensor:
    nothing = torch.zeros(states * objects, dtype=torch.bool, device=seen.device)
    return nothing.index_fill(0, seen, True).view(states, objects)


def _nearest_partner(embeddings: Tensor, partners: Tensor) -> Tensor:
    unit = normalize(embeddings, dim=1)
    cosines = unit @ unit.T
    unrelated = cosines.new_full((1, len(unit)), -1)  # For a word that training never shows.
    return torch.stack([torch.cat([cosines[row], unrelated]).amax(dim=0) for row in partners])


def choose_feasible(scorer: Scorer, truth: Truth, seen: Tensor, unseen: Tensor, scores: Tensor) -> Tensor:
    """The unseen pairs above the lowest decile of `scores` that does well on these images. One pass."""
    tiers = unseen[scores[unseen].argsort(descending=True, stable=True)].chunk(THRESHOLDS)
    best_seen = best_of(scorer, seen, 1)
    kept = accumulate((best_of(scorer, tier, 1) for tier in tiers), merge)
    values = [validation_score(Shortlist(best_seen, best_unseen), truth) for best_unseen in kept]
    # A threshold that spares these n unseen pairs will still drop one in n + 1 of those that come later.
    # So a gain must exceed that share, or a small validation set would rule out pairs that really occur.
    count = len(truth.pairs[~truth.is_seen].unique())
    last = max(tier for tier, value in enumerate(values) if value >= max(values) * count / (count + 1))
    return torch.cat(tiers[: last + 1]).sort().values
