"""Each image's few best candidates, which is all that the evaluation needs of its scores."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

# Given pair ids [P], yields their scores [P, n] for successive groups of images, always the same groups.
Scorer = Callable[[Tensor], Iterator[Tensor]]

PAIRS_PER_BLOCK = 8192
IMAGES_PER_BLOCK = 256
_GROUP = 32


class Best(NamedTuple):
    """Best first. Where candidates run out, the score is -inf and the pair is -1."""

    scores: Tensor  # [N, K], float64 so that differences are exact
    pairs: Tensor  # [N, K]

    def first(self, k: int) -> Best:
        return Best(self.scores[:, :k], self.pairs[:, :k])


class Shortlist(NamedTuple):
    seen: Best
    unseen: Best

    def ranked(self, bias: float, k: int) -> Best:
        """The k predictions once `bias` is added to every unseen pair. A tie goes to the seen pair."""
        if bias == torch.inf:
            scores, pairs = _side_by_side(self.unseen.first(k), self.seen.first(k))
            order = (pairs < 0).byte().argsort(dim=1, stable=True)[:, :k]
            return Best(scores.gather(1, order), pairs.gather(1, order))
        return merge(self.seen.first(k), Best(self.unseen.scores + bias, self.unseen.pairs))


def shortlist(scorer: Scorer, seen: Tensor, unseen: Tensor, k: int) -> Shortlist:
    best_seen = best_of(scorer, seen, k) if len(seen) else None
    best_unseen = best_of(scorer, unseen, k) if len(unseen) else None
    if best_seen and best_unseen:
        return Shortlist(best_seen, best_unseen)
    some = best_seen or best_unseen
    assert some, "there must be a candidate"
    none = Best(torch.full_like(some.scores, -torch.inf), torch.full_like(some.pairs, -1))
    return Shortlist(best_seen or none, best_unseen or none)


def best_of(scorer: Scorer, pairs: Tensor, k: int) -> Best:
    """The k best of these candidates for every image, holding one block of scores at a time."""
    return reduce(merge, (_best_of_block(scorer, block, k) for block in pairs.split(PAIRS_PER_BLOCK)))


def merge(first: Best, second: Best) -> Best:
    """The best of both, as many as `first` has. A tie goes to `first`."""
    scores, pairs = _side_by_side(first, second)
    order = scores.argsort(dim=1, descending=True, stable=True)[:, : first.scores.shape[1]]
    return Best(scores.gather(1, order), pairs.gather(1, order))


def _side_by_side(first: Best, second: Best) -> tuple[Tensor, Tensor]:
    return torch.cat([first.scores, second.scores], dim=1), torch.cat([first.pairs, second.pairs], dim=1)


def _best_of_block(scorer: Scorer, pairs: Tensor, k: int) -> Best:
    values, rows = zip(*(_top(scores, min(k, len(pairs))) for scores in scorer(pairs)), strict=True)
    scores = torch.cat(values, dim=1).T.double()
    chosen = pairs[torch.cat(rows, dim=1).T].masked_fill(scores == -torch.inf, -1)
    missing = (0, k - scores.shape[1])
    pad = torch.nn.functional.pad
    return Best(pad(scores, missing, value=-torch.inf), pad(chosen, missing, value=-1))


def _top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k, dim=0)`, several times faster: the k best lie in the k groups with the best maxima."""
    count, images = scores.shape
    groups = count // _GROUP
    if groups <= 2 * k:
        return _largest(scores, k)
    whole = groups * _GROUP
    _, best_groups = _largest(scores[:whole].unflatten(0, (groups, _GROUP)).amax(dim=1), k)
    members = best_groups.unsqueeze(1) * _GROUP + torch.arange(_GROUP, device=scores.device).unsqueeze(1)
    rest = torch.arange(whole, count, device=scores.device).unsqueeze(1).expand(-1, images)
    rows = torch.cat([members.flatten(0, 1), rest])
    values, places = _largest(scores.gather(0, rows), k)
    return values, rows.gather(0, places)


def _largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, rows = scores.max(dim=0, keepdim=True) if k == 1 else scores.topk(k, dim=0)
    return values, rows
