"""What a run's model takes for images in the store."""

from collections.abc import Sequence

import torch
from torch import Tensor

from scen.calibration.model import CalibratedModel
from scen.features.cache import extract_missing, load_features
from scen.features.extractor import unpacked
from scen.runs.plan import Plan
from scen.store.store import Store
from scen.tuning.backbones import load_tuned, with_tuned_features


def ensure_features(store: Store, plan: Plan, contents: Sequence[str], device: torch.device) -> None:
    if plan.extractor:
        extract_missing(store, plan.extractor, contents, device)


def features_for(store: Store, plan: Plan, model: CalibratedModel, contents: Sequence[str]) -> Tensor:
    ensure_features(store, plan, contents, device := model.feasible.device)
    return from_frozen(store, plan, model, contents, load_features(store, plan.features, contents).to(device))


def from_frozen(
    store: Store, plan: Plan, model: CalibratedModel, contents: Sequence[str], frozen: Tensor
) -> Tensor:
    """`features_for`, when the frozen backbone's features are at hand."""
    if not (plan.extractor and model.backbone):
        return frozen
    with unpacked(plan.extractor.weights, store) as folder:
        tuned = load_tuned(plan.extractor, folder, model.backbone)
    return with_tuned_features(store, plan.extractor, tuned, contents, frozen)
