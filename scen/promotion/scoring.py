"""The part of the gate that needs a device: which of the shared photos each model names rightly."""

import torch
from torch import Tensor

from scen.errors import MismatchError
from scen.methods.data import pair_ids
from scen.promotion.gate import Contest, Tally
from scen.promotion.photos import Shared, shared_photos
from scen.runs.features import features_for
from scen.runs.run import Run, frozen_run
from scen.runs.weights import restore
from scen.store.store import Store


def score_contest(store: Store, contest: Contest, device: torch.device) -> None:
    runs = [frozen_run(store, key) for key in (contest.candidate, contest.current)]
    try:
        shared = shared_photos(store, *runs)
        new, old = (_is_right(store, run, shared, device, contest.method) for run in runs)
        tally = Tally(
            photos=len(new),
            both=int((new & old).sum()),
            only_candidate=int((new & ~old).sum()),
            only_current=int((old & ~new).sum()),
        )
    except MismatchError as error:
        tally = Tally(unfair=str(error))
    store.write(contest.key, tally)


def _is_right(store: Store, run: Run, shared: Shared, device: torch.device, method: str | None) -> Tensor:
    model = restore(run, store.get(run.weights), device, method)
    features = features_for(store, run.plan, model, shared.contents)
    candidates = {pair for pair in run.vocabulary.ids(shared.candidates) if pair is not None}
    decision = model.decision("closed", candidates)
    decision = decision._replace(seen=pair_ids(candidates.intersection(run.vocabulary.seen), device))
    _, answers = decision.shortlist(model.scorer(features, "closed"), 1).ranked(decision.bias, 1)
    return answers[:, 0].cpu() == torch.tensor(run.vocabulary.ids(shared.truths))
