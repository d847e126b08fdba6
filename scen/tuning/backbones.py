"""The tuned copy of a backbone, alone and beside the frozen one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from scen.features.backbone import Backbone
from scen.features.extractor import Extractor
from scen.features.network import Network
from scen.store.shards import image_shards
from scen.store.store import Store


class Tuned(nn.Module):
    """Takes the frozen backbone's pixels, so that an image is decoded once. Its own side may be another."""

    side: Tensor

    def __init__(self, extractor: Extractor, folder: Path, side: int) -> None:
        super().__init__()
        self.size = extractor.size
        self.backbone = Backbone(extractor.model_copy(update={"size": side}), folder)
        self.register_buffer("side", torch.tensor(side))

    def forward(self, pixels: Tensor) -> Tensor:  # [B, S, S, 3] -> [B, F]
        if self.backbone.size != self.size:
            planes = pixels.permute(0, 3, 1, 2).float()
            pixels = interpolate(planes, self.backbone.size, mode="bilinear").permute(0, 2, 3, 1)
        features: Tensor = self.backbone(pixels)
        return features

    def changes(self) -> dict[str, Tensor]:
        """All that a run stores of it."""
        trained = {name: weight.detach() for name, weight in self.named_parameters() if weight.requires_grad}
        return trained | {"side": self.side}


class Both(nn.Module):
    """The features that a `Blend` takes."""

    def __init__(self, tuned: Tuned, frozen: Backbone) -> None:
        super().__init__()
        self.tuned, self.frozen, self.size = tuned, frozen, frozen.size

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([self.tuned(pixels), self.frozen(pixels)], dim=1)


def load_tuned(extractor: Extractor, folder: Path, changes: Mapping[str, Tensor]) -> Tuned:
    tuned = Tuned(extractor, folder, int(changes["side"]))
    tuned.load_state_dict(tuned.state_dict() | dict(changes))
    return tuned


def with_tuned_features(
    store: Store, extractor: Extractor, tuned: Tuned, contents: Sequence[str], frozen: Tensor
) -> Tensor:  # [N, F] -> [N, 2F]
    """What `Both` gives for these images, whose frozen features are at hand."""
    images = ((content, data.__bytes__) for content, data in image_shards(store).read(contents))
    rows: dict[str, Tensor] = {}
    for names, features in Network(extractor, tuned, frozen.device).embed(images):
        rows.update(zip(names, features, strict=True))
    return torch.cat([torch.stack([rows[content] for content in contents]), frozen], dim=1)
