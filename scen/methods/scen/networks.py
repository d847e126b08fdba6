"""The networks that predict: two encoders and their classifiers."""

import torch
from torch import Tensor, nn

from scen.acceleration import linear
from scen.methods.configs import ModelConfig
from scen.methods.remembering import remembered
from scen.methods.scoring import ROWS_AT_ONCE
from scen.methods.standardiser import mean_and_scale, principal_axes, sample, signed_root

_ROWS_FOR_AXES = 6144
_MOST_PREPARED = 2**27  # Numbers, which take half a gigabyte.


class Classifiers(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, features: int, states: int, objects: int, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.inputs = min(features, config.axes or features)  # The width that `prepare` gives.
        self.axes = nn.Linear(features, self.inputs).requires_grad_(False) if self.inputs < features else None
        self.state_encoder = _encoder(self.inputs, config)
        self.object_encoder = _encoder(self.inputs, config)
        self.state_classifier = nn.Linear(config.width, states)
        self.object_classifier = nn.Linear(config.width, objects)

    @torch.no_grad()
    def fit_statistics(self, features: Tensor) -> None:  # [N, F], training rows only
        def fitted() -> list[Tensor]:
            if self.config.standardise:
                self.mean, self.scale = mean_and_scale(sample(features), signed_root)
            if self.axes:
                rows = self._standardise(sample(features, _ROWS_FOR_AXES).float())
                self.axes.weight.copy_(principal_axes(rows - rows.mean(dim=0), self.inputs))
                self.axes.bias.copy_(-self.axes.weight @ rows.mean(dim=0))
            return [each.clone() for each in self._statistics()]

        settings = self.config.standardise, self.inputs
        values = remembered(fitted, "statistics", features, *settings) if self.axes else fitted()
        for target, value in zip(self._statistics(), values, strict=True):
            target.copy_(value)

    def _statistics(self) -> list[Tensor]:
        return [self.mean, self.scale, *(self.axes.parameters() if self.axes else ())]

    @torch.no_grad()
    def start_from_names(self, names: Tensor) -> None:  # [S + O, T]
        """Start words with similar names at similar classifier rows. A random projection keeps cosines."""
        projected = names @ torch.randn(names.shape[1], self.config.width, device=names.device)
        classifiers = self.state_classifier, self.object_classifier
        for classifier, rows in zip(
            classifiers, projected.split([c.out_features for c in classifiers]), strict=True
        ):
            classifier.weight.copy_(nn.functional.normalize(rows - rows.mean(dim=0), dim=1))

    def prepare(self, features: Tensor) -> Tensor:
        """Features as the encoders, the generator and the discriminator know them."""
        inputs = self._standardise(features)
        return self.axes(inputs) if self.axes else inputs

    @torch.no_grad()
    def prepare_rows(self, features: Tensor) -> Tensor | None:
        """`prepare` for rows that will be used again. None if it would save little, or fill the memory."""
        if not self.axes or len(features) * self.inputs > _MOST_PREPARED:
            return None
        return remembered(
            lambda: torch.cat([self.prepare(rows.float()) for rows in features.split(ROWS_AT_ONCE)]),
            *("prepared", features, self.config.standardise, *self._statistics()),
        )

    def _standardise(self, features: Tensor) -> Tensor:
        return (signed_root(features) - self.mean).div_(self.scale) if self.config.standardise else features

    def forward(self, features: Tensor) -> Tensor:  # [B, F] -> [B, S + O]
        return self.words(self.prepare(features))

    def words(self, inputs: Tensor) -> Tensor:
        """A pair scores its state's entry plus its object's: log p(state) + log p(object) + a constant."""
        return torch.cat(self.classify(inputs), dim=1)

    def word_embeddings(self) -> Tensor:  # [S + O, D]
        return torch.cat([self.state_classifier.weight, self.object_classifier.weight])

    def classify(self, inputs: Tensor) -> tuple[Tensor, Tensor]:  # [B, F] -> [B, S], [B, O]
        return (
            _logits(self.state_encoder, self.state_classifier, inputs),
            _logits(self.object_encoder, self.object_classifier, inputs),
        )


def _logits(encoder: nn.Sequential, classifier: nn.Linear, inputs: Tensor) -> Tensor:
    """The last two layers are linear. With few words, it is less work to multiply them together first."""
    *layers, last = encoder
    width, words = classifier.in_features, classifier.out_features
    if not (encoder.training and words * (width + len(inputs)) < width * len(inputs)):
        logits: Tensor = classifier(encoder(inputs))
        return logits
    assert isinstance(last, nn.Linear)
    for layer in layers:
        inputs = layer(inputs)
    return linear(inputs, classifier.weight @ last.weight, classifier(last.bias))


def _encoder(features: int, config: ModelConfig) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(features, config.hidden),
        nn.LayerNorm(config.hidden) if config.layer_norm else nn.Identity(),
        nn.ReLU(inplace=True),
        nn.Dropout(config.dropout),
        nn.Linear(config.hidden, config.width),
    )
