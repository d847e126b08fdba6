"""Pretrained image networks behind one interface: pixels in, inner maps and the pooled output out."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from scen.errors import ScenError


class TimmTower(nn.Module):
    def __init__(self, folder: Path, size: int) -> None:
        super().__init__()
        import timm

        config = json.loads((folder / "config.json").read_bytes())["pretrained_cfg"]
        self.mean, self.std = config["mean"], config["std"]
        resized: dict[str, Any] = {"img_size": size} if config.get("fixed_input_size") else {}
        self.model: Any = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **resized)
        self.model.eval()
        self.output_width = cast(int, self.model.head_hidden_size)
        if type(self.model) is timm.models.ResNet:
            _fold_batch_norms(self.model)

    def forward(self, pixels: Tensor, inner: bool) -> tuple[list[Tensor], Tensor]:
        if not inner:
            return [], self.model(pixels)
        if not hasattr(self.model, "forward_intermediates"):
            raise ScenError("timm gives no inner layers for this backbone. Use --set features.layers=last.")
        last, maps = self.model.forward_intermediates(pixels)
        return [maps[i] for i in _inner_layers(len(maps))], self.model.forward_head(last, pre_logits=True)


class SiglipTower(nn.Module):
    mean = std = (0.5, 0.5, 0.5)

    def __init__(self, folder: Path, size: int) -> None:
        super().__init__()
        self.model = load_siglip(folder).vision_model
        self.output_width: int = self.model.config.hidden_size
        self._side = size // self.model.config.patch_size

    def forward(self, pixels: Tensor, inner: bool) -> tuple[list[Tensor], Tensor]:
        output = self.model(pixels, interpolate_pos_encoding=True, output_hidden_states=inner)
        tokens = output.hidden_states[1:] if inner else []
        maps = [tokens[i].mT.unflatten(2, (self._side, self._side)) for i in _inner_layers(len(tokens))]
        return maps, output.pooler_output


def load_siglip(folder: Path) -> Any:
    from transformers import SiglipModel
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return SiglipModel.from_pretrained(folder, dtype=torch.float32).eval()


def _inner_layers(count: int) -> list[int]:
    """Every stage of a staged network but the last; of a long stack of blocks, three early ones."""
    return list(range(count - 1)) if count <= 6 else [0, count // 4, count // 2]


def _fold_batch_norms(resnet: nn.Module) -> None:
    """In timm's ResNet, each batch norm is declared right after the convolution that feeds it."""
    for parent in list(resnet.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
