"""The fastest runtimes, as they come, on the bare network: no decoding and no inner layers."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.measure import seconds
from scen.features.backbone import Backbone
from scen.features.compiled import import_openvino

BATCH = 8


def timers(backbone: Backbone) -> dict[str, Callable[[], float]]:
    """Each measures its images a second, which do not depend on what the images show."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    batch = np.random.default_rng(0).random((BATCH, 3, backbone.size, backbone.size), np.float32)
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        file = str(Path(folder, "network.onnx"))
        torch.onnx.export(backbone.model, (torch.from_numpy(batch),), file, input_names=["x"], verbose=False)
        openvino = import_openvino().Core().compile_model(file, "CPU")
        session = onnxruntime.InferenceSession(file)
        return {
            "OpenVINO": partial(_rate, lambda: openvino(batch)),
            "ONNX Runtime": partial(_rate, lambda: session.run(None, {"x": batch})),
        }


def _rate(run: Callable[[], object]) -> float:
    """Over about eight seconds, as our own rates are means too."""
    count = 1 + int(8 / seconds(run, 2))
    return count * BATCH / seconds(lambda: [run() for _ in range(count)])
