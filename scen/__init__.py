"""Recognise state-object pairs that were never seen in training."""

from importlib import import_module
from typing import TYPE_CHECKING

from scen.errors import ScenError

if TYPE_CHECKING:
    from scen.evaluation.matrix import score
    from scen.evaluation.metrics import Metrics
    from scen.inference.fitting import fit
    from scen.inference.loading import load
    from scen.inference.predictor import Prediction, Predictor

__all__ = ["Metrics", "Prediction", "Predictor", "ScenError", "fit", "load", "score"]

# These need torch, which takes seconds to import, and most commands do without it.
_MODULES = {
    "Metrics": "evaluation.metrics",
    "Prediction": "inference.predictor",
    "Predictor": "inference.predictor",
    "fit": "inference.fitting",
    "load": "inference.loading",
    "score": "evaluation.matrix",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'scen' has no attribute {name!r}")
        return getattr(import_module(f"scen.{_MODULES[name]}"), name)
