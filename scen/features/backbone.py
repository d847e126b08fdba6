"""A pretrained image network as one plain module, from pixels to features. S is the image's side."""

import json
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from scen.errors import ScenError
from scen.features.extractor import Extractor
from scen.features.pooling import pool
from scen.features.siglip import load_siglip


class Backbone(nn.Module):
    """It starts on the CPU, in float32 and in evaluation mode, and can be trained."""

    mean: Tensor
    std: Tensor

    def __init__(self, extractor: Extractor, folder: Path) -> None:
        super().__init__()
        self.size = extractor.size
        try:
            self.model: Any = (load_siglip if extractor.has_text else _load_timm)(folder, self.size)
        except (RuntimeError, SafetensorError) as error:
            raise ScenError(f"Cannot load the backbone's weights: {str(error).splitlines()[0]}") from None
        self.eval()
        self.output_width: int = self.model.head_hidden_size  # Its own output is the last of the features.
        self._inner = _inner_layers(_count_layers(self.model, self.size)) if extractor.layers == "all" else []
        for name in ("mean", "std"):
            levels = 255 * torch.tensor(self.model.pretrained_cfg[name])
            self.register_buffer(name, levels.view(3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:  # [B, S, S, 3] from 0 to 255 -> [B, F]
        inputs = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std
        if self._inner:
            last, maps = self.model.forward_intermediates(inputs, indices=self._inner)
            output = self.model.forward_head(last, pre_logits=True)
        else:
            maps, output = [], self.model(inputs)
        return torch.cat([*map(pool, maps), output.float()], dim=1)

    def stages(self) -> list[nn.Module]:
        """The stem, each block, then any final norm and head. They are to freeze or train, not to call."""
        stages = [nn.ModuleList([nn.ParameterList(self.model.parameters(recurse=False))])]
        ends = {layer["module"].partition(".")[0] for layer in getattr(self.model, "feature_info", ())}
        for name, part in self.model.named_children():
            if isinstance(part, nn.Sequential | nn.ModuleList) and name not in ("stem", "conv1", "head"):
                stages += [*(nn.ModuleList([block]) for block in part), nn.ModuleList()]
            else:
                stages[-1].append(part)
                stages += [nn.ModuleList()] if name in ends else []
        return [stage for stage in stages if list(stage.parameters())]


def _load_timm(folder: Path, size: int) -> Any:
    config = json.loads((folder / "config.json").read_bytes())["pretrained_cfg"]
    resized: dict[str, Any] = {"img_size": size} if config.get("fixed_input_size") else {}
    return timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **resized)


@torch.no_grad()
def _count_layers(model: Any, size: int) -> int:
    if isinstance(model, timm.models.VisionTransformer):
        return len(model.blocks)
    if not hasattr(model, "forward_intermediates"):
        raise ScenError("timm gives no inner layers for this backbone. Use --set features.layers=last.")
    return len(model.forward_intermediates(torch.zeros(1, 3, size, size))[1])


def _inner_layers(count: int) -> list[int]:
    """Every stage of a staged network but the last; of a long stack of blocks, three early ones."""
    return list(range(count - 1)) if count <= 6 else [0, count // 4, count // 2]
