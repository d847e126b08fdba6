"""CompCos (Mancini et al., CVPR 2021): the cosine between an image and a composition of word embeddings."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from scen.methods.configs import CompCosConfig
from scen.methods.data import Batch, TrainingData
from scen.methods.prompts import embed_words
from scen.methods.protocol import Method
from scen.methods.shape import Shape
from scen.methods.standardiser import mean_and_scale, sample
from scen.pairs import Vocabulary


class CompCos(Method[CompCosConfig]):
    Config = CompCosConfig
    mean: Tensor
    scale: Tensor

    def __init__(self, config: CompCosConfig, vocabulary: Vocabulary, shape: Shape) -> None:
        super().__init__(config, vocabulary, shape)
        own = config.compcos
        self.register_buffer("mean", torch.zeros(shape.features))
        self.register_buffer("scale", torch.ones(shape.features))
        self.image = nn.Sequential(
            nn.Linear(shape.features, own.hidden),
            nn.LayerNorm(own.hidden),
            nn.ReLU(),
            nn.Dropout(own.dropout),
            nn.Linear(own.hidden, own.width),
        )
        width = shape.output if shape.has_text else own.width
        count = len(vocabulary.states) + len(vocabulary.objects)
        self.words = nn.Parameter(normalize(torch.randn(count, width), dim=1))
        # One linear map of two words side by side is the sum of a map of each, which is less work.
        self.state_map = nn.Linear(width, own.width)
        self.object_map = nn.Linear(width, own.width, bias=False)

    @torch.no_grad()
    def start(self, data: TrainingData) -> None:
        self.mean, self.scale = mean_and_scale(sample(data.train.features))
        if (words := embed_words(data)) is not None:
            self.words.copy_(words)

    def encode(self, features: Tensor) -> Tensor:
        return self.config.compcos.scale * normalize(self.image((features - self.mean) / self.scale), dim=1)

    def score(self, encoded: Tensor, pairs: Tensor) -> Tensor:
        count, (states, objects) = len(self.vocabulary.states), self.words_of(pairs)
        state_parts, object_parts = self.state_map(self.words[:count]), self.object_map(self.words[count:])
        composed = state_parts.index_select(0, states) + object_parts.index_select(0, objects)
        return (normalize(composed, dim=1) @ encoded.T).T

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"total": cross_entropy(self.score(self.encode(batch.features), self.seen), batch.targets)}

    def word_embeddings(self) -> Tensor:
        return self.words
