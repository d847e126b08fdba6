"""A predictor as one ONNX graph, from pixels to the probability of each pair that it may name."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from scen.errors import ScenError
from scen.inference.predictor import Predictor

_BAG_OPTIONS = ("offsets", "max_norm", "per_sample_weights", "padding_idx")


class _PlainOperations(TorchFunctionMode):
    """Stand-ins for what ONNX lacks, or has only as a slow loop."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.copysign, Tensor.copysign_):
            size, sign = args
            signed = torch.where(sign < 0, -size.abs(), size.abs())
            return size.copy_(signed) if func is Tensor.copysign_ else signed
        if func is nn.functional.embedding_bag and _only_sums(**kwargs):
            bags, rows = args
            return rows[bags].sum(dim=1)
        return func(*args, **kwargs or {})


def _only_sums(mode: str, **options: object) -> bool:
    return mode == "sum" and all(options[name] is None for name in _BAG_OPTIONS)


class _Graph(nn.Module):
    """What `predict` computes with no options."""

    pairs: Tensor  # [P]
    offsets: Tensor  # [P], the prior and the bias.

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        assert predictor.network
        model, decision = predictor.model, predictor.model.decision("open")
        self.backbone, self.method = predictor.network.backbone, model.method
        self.temperature = decision.temperature
        self.register_buffer("pairs", torch.cat([decision.seen, decision.unseen]))
        offsets = [model.offsets[decision.seen], model.offsets[decision.unseen] + decision.bias]
        self.register_buffer("offsets", torch.cat(offsets).float())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:  # [B, S, S, 3] -> [B, P], [B, P]
        with _PlainOperations():
            encoded = self.method.encode(self.backbone(pixels))
            scores = (self.method.score(encoded, self.pairs) + self.offsets) / self.temperature
        return scores.softmax(dim=1), scores


def write_onnx(predictor: Predictor, size: int, folder: Path) -> None:
    """Write model.onnx, and pairs.json, which names its columns. The predictor must be on the CPU."""
    graph = _Graph(predictor).eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # Like the warnings, it is of PyTorch's insides.
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                graph,
                (torch.zeros(2, size, size, 3, dtype=torch.uint8),),
                output_names=["probabilities", "scores"],
                dynamic_shapes={"pixels": {0: "images"}},
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ScenError(
            f"PyTorch cannot write this model as ONNX ({cause}). Export it without --onnx."
        ) from None
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # The nodes' notes hold this machine's paths.
    program.save(folder / "model.onnx")
    pairs = [predictor.vocabulary.names(pair) for pair in graph.pairs.tolist()]
    (folder / "pairs.json").write_text(json.dumps(pairs), encoding="utf-8")
