"""The obvious way to do each stage."""

import io
import random
from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch.utils.data import DataLoader, Dataset
from torchvision import models, transforms

from scen.methods.data import TrainingData

NEGATIVES = 10


class _Photos(Dataset[tuple[Tensor, int]]):
    def __init__(self, files: Sequence[bytes], *steps: object) -> None:
        self.files, self.prepare = files, transforms.Compose([*steps, transforms.ToTensor()])

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        return self.prepare(Image.open(io.BytesIO(self.files[row])).convert("RGB")), row % 10


def fine_tune(train: Sequence[bytes], val: Sequence[bytes], side: int) -> None:
    """An epoch of all of ResNet-18, then validation. Its speed depends on neither weights nor labels."""
    network, resize = models.resnet18(num_classes=10), transforms.Resize((side, side))
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4)
    shifted = _Photos(train, resize, transforms.RandomCrop(side, side // 10, padding_mode="edge"))
    for pixels, labels in DataLoader(shifted, batch_size=32, shuffle=True):
        optimiser.zero_grad()
        cross_entropy(network(pixels), labels).backward()
        optimiser.step()
    network.eval()
    with torch.no_grad():
        for pixels, _ in DataLoader(_Photos(val, resize), batch_size=32):
            network(pixels)


class _Samples(Dataset[tuple[Tensor, Tensor, Tensor]]):
    def __init__(self, data: TrainingData) -> None:
        self.features, pairs = data.train
        self.states, self.objects = (
            pairs // len(data.vocabulary.objects),
            pairs % len(data.vocabulary.objects),
        )

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, row: int) -> tuple[Tensor, Tensor, Tensor]:
        same_state, same_object = self.states == self.states[row], self.objects == self.objects[row]
        pools = [mask.nonzero()[:, 0] for mask in (same_state, same_object, ~same_state & ~same_object)]
        drawn = [
            int(pool[random.randrange(len(pool))]) for pool in (pools[0], pools[1], *[pools[2]] * NEGATIVES)
        ]
        return self.features[[row, *drawn]], self.states[row], self.objects[row]


def epoch(data: TrainingData) -> None:
    """A per-sample DataLoader with K + 3 separate encodings. It has no STM, which flatters it."""
    nn, width = torch.nn, data.train.features.shape[1]
    encoders = nn.ModuleList(
        nn.Sequential(nn.Linear(width, 1024), nn.ReLU(), nn.Linear(1024, 300)) for _ in range(2)
    )
    heads = nn.ModuleList(
        nn.Linear(300, len(words)) for words in (data.vocabulary.states, data.vocabulary.objects)
    )
    optimiser = torch.optim.Adam([*encoders.parameters(), *heads.parameters()], 4e-5)
    for rows, *labels in DataLoader(_Samples(data), batch_size=128, shuffle=True):
        optimiser.zero_grad()
        for branch in range(2):
            h = [encoders[branch](rows[:, place]) for place in range(NEGATIVES + 3)]
            cosines = torch.stack(
                [(normalize(h[0]) * normalize(x)).sum(dim=1) for x in (h[1 + branch], *h[3:])], 1
            )
            loss = -(cosines / 0.1).log_softmax(dim=1)[:, 0].mean() + cross_entropy(
                heads[branch](h[0]), labels[branch]
            )
            loss.backward()
        optimiser.step()
