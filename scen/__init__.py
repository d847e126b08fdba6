"""Recognise state-object pairs that were never seen in training."""

from importlib import import_module
from typing import TYPE_CHECKING

from scen.errors import ScenError

if TYPE_CHECKING:
    from scen.config import RunConfig, TrainConfig, TrainedConfig
    from scen.evaluation.matrix import score
    from scen.evaluation.metrics import Metrics
    from scen.inference.answers import Prediction
    from scen.inference.fitting import fit
    from scen.inference.loading import load
    from scen.inference.predictor import Predictor
    from scen.methods.choosing import choose
    from scen.methods.data import Batch, TrainingData
    from scen.methods.protocol import Method
    from scen.methods.scoring import validate
    from scen.methods.shape import Shape
    from scen.pairs import Vocabulary
    from scen.records import Record

__all__ = [
    "Batch",
    "Method",
    "Metrics",
    "Prediction",
    "Predictor",
    "Record",
    "RunConfig",
    "ScenError",
    "Shape",
    "TrainConfig",
    "TrainedConfig",
    "TrainingData",
    "Vocabulary",
    "choose",
    "fit",
    "load",
    "score",
    "validate",
]

# These need torch or pydantic, which are slow to import, and --help does without both.
_MODULES = {
    "Batch": "methods.data",
    "Method": "methods.protocol",
    "Metrics": "evaluation.metrics",
    "Prediction": "inference.answers",
    "Predictor": "inference.predictor",
    "Record": "records",
    "RunConfig": "config",
    "Shape": "methods.shape",
    "TrainConfig": "config",
    "TrainedConfig": "config",
    "TrainingData": "methods.data",
    "Vocabulary": "pairs",
    "choose": "methods.choosing",
    "fit": "inference.fitting",
    "load": "inference.loading",
    "score": "evaluation.matrix",
    "validate": "methods.scoring",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'scen' has no attribute {name!r}")
        return getattr(import_module(f"scen.{_MODULES[name]}"), name)
