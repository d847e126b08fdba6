"""What a loop trains, and what it ends with."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from torch import Tensor, nn

from scen.methods.data import TrainingData
from scen.methods.protocol import Method


class Model(nn.Module):
    """A method, with any parameters of a backbone that are trained along with it."""

    def __init__(self, method: Method[Any], tuned: Iterable[nn.Parameter] = ()) -> None:
        super().__init__()
        self.method, self.tuned = method, nn.ParameterList(tuned)


class Trained(NamedTuple):
    method: Method[Any]
    data: TrainingData  # Its validation features are the ones that this method takes.
    backbone: dict[str, Tensor]  # What tuning changed in the backbone, if anything.
