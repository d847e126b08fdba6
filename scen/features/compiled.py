"""A backbone on OpenVINO, which is the quicker way through many images on an x86 processor."""

import logging
import os
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from scen.features.frozen import shallow_copy
from scen.features.pixels import Decoded, stacked
from scen.features.samples import agree, draw_samples
from scen.read_ahead import read_ahead

logger = logging.getLogger(__name__)

_ROWS = 4  # For one core at a time.
_PARTS = 16  # Of those rows in a batch, as whoever takes a batch pays for each.


class Compiled:
    """Each core works through its own images, and goes on while a finished batch is in use."""

    def __init__(self, model: Any, precision: str) -> None:
        self._cores = torch.get_num_threads()
        options = {
            "INFERENCE_PRECISION_HINT": precision,
            "NUM_STREAMS": self._cores,
            "INFERENCE_NUM_THREADS": self._cores,
            "ENABLE_CPU_PINNING": False,  # Or two processes would crowd the same cores.
        }
        self._model = import_openvino().Core().compile_model(model, "CPU", options)

    def batches(self, images: Iterator[Decoded]) -> Generator[tuple[list[str], Tensor]]:
        parts = iter(lambda: list(islice(images, _ROWS)), [])
        with closing(read_ahead(self._run, parts, 2 * self._cores, 2 * self._cores + _PARTS)) as done:
            while batch := list(islice(done, _PARTS)):
                names, features = zip(*batch, strict=True)
                yield [name for part in names for name in part], torch.cat(features)

    def _run(self, part: list[Decoded]) -> tuple[list[str], Tensor]:
        request = self._model.create_infer_request()
        request.start_async(stacked(part, _ROWS))  # `infer` would work in this thread, and not in a stream.
        request.wait()
        return [image.name for image in part], torch.tensor(request.get_output_tensor().data[: len(part)])


@torch.no_grad()
def compiled_if_faithful(backbone: nn.Module, size: int, *, bfloat16: bool) -> Compiled | None:
    """In the first precision that gives PyTorch's features. None if neither does, or without OpenVINO."""
    if not find_spec("openvino"):
        return None
    samples = draw_samples(size)
    expected = backbone(samples)
    with suppress(Exception):  # Tracing, converting and compiling have no common type of error.
        model = _convert(backbone, samples[:1].repeat(_ROWS, 1, 1, 1))
        for precision in ("bf16", "f32") if bfloat16 else ("f32",):
            compiled = Compiled(model, precision)
            ((_, features),) = compiled.batches(Decoded("", pixels) for pixels in samples.numpy())
            if agree(features, expected):
                return compiled
    logger.info("Extracting with PyTorch, as OpenVINO does not give this backbone's features")
    return None


def _convert(backbone: nn.Module, example: Tensor) -> Any:
    convert = import_openvino().convert_model
    from openvino.tools.ovc.logger import get_logger_state, restore_logger_state

    state = get_logger_state()
    try:
        with warnings.catch_warnings(action="ignore"):
            return convert(torch.export.export(shallow_copy(backbone), (example,)))
    finally:  # A conversion that fails leaves the root logger silenced.
        restore_logger_state(state)


def import_openvino() -> Any:
    os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")  # It reports as it is imported.
    import openvino

    return openvino
