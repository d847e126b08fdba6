"""Work that depends only on some rows, done once for all the trials, seeds and configs of a process.

A result is found by the contents of all that it depends on, so a run is the same whatever ran before it.
"""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

_KEPT = 8  # Results. SCEN has four for one set of rows.
_ELEMENTS_AT_ONCE = 2**22

_results: dict[Hashable, Any] = {}  # The one that was used last comes last.
_digests = WeakIdKeyDictionary()


def remembered[T](work: Callable[[], T], *depends_on: Hashable) -> T:
    """What `work` gives. It must not draw from the run's random stream, and nobody may change its result."""
    key = tuple(_identity(each) if isinstance(each, Tensor) else each for each in depends_on)
    result: T = _results.pop(key) if key in _results else work()
    _results[key] = result
    if len(_results) > _KEPT:
        del _results[next(iter(_results))]
    return result


def _identity(tensor: Tensor) -> Hashable:
    """A tensor is read again only after it has been written to."""
    version = object() if tensor.is_inference() else tensor._version
    if tensor not in _digests or _digests[tensor][0] != version:
        digest = hashlib.sha256()
        for part in tensor.detach().split(1 + _ELEMENTS_AT_ONCE * len(tensor) // (1 + tensor.numel())):
            digest.update(part.cpu().contiguous().numpy().data)
        _digests[tensor] = version, digest.digest()
    return _digests[tensor][1], tensor.shape, tensor.dtype, tensor.device
