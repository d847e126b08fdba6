"""Only parameters and buffers are stored. A method that keeps anything else would predict wrongly, unseen."""

from typing import Any

import torch
from torch import Tensor

from scen.errors import ScenError
from scen.methods.protocol import Method
from scen.methods.scoring import encode

_IMAGES = 8


@torch.no_grad()
def require_same_scores(original: Method[Any], rebuilt: Method[Any], features: Tensor) -> None:
    """`rebuilt` was made by `__init__` alone, and given the original's parameters and buffers."""

    def scores(method: Method[Any]) -> Tensor:
        with torch.random.fork_rng([features.device] if features.is_cuda else []):
            return method.score(encode(method, features[:_IMAGES]), method.seen)

    expected = scores(original)
    try:
        if torch.allclose(scores(rebuilt), expected, rtol=1e-3, atol=1e-3 * float(expected.abs().max())):
            return
    except AttributeError:
        pass
    loose = [
        name for name, value in _attributes(original).items() if _differs(value, getattr(rebuilt, name, None))
    ]
    raise ScenError(
        f"{type(original).__name__} scores differently once it is stored, as only the parameters and buffers "
        f"that __init__ makes are kept. Use register_buffer there{f' for {loose}' if loose else ''}."
    )


def _attributes(method: Method[Any]) -> dict[str, object]:
    return vars(method) | dict(method.named_children())


def _differs(value: object, other: object) -> bool:
    if isinstance(value, Tensor):
        return not (isinstance(other, Tensor) and torch.equal(value, other))
    return value != other if isinstance(value, int | float) else value is not None and other is None
