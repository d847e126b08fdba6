"""No training: a pair's score is the cosine between the image and a sentence that names the pair."""

from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import normalize

from scen.errors import ScenError
from scen.methods.configs import ZeroShotConfig
from scen.methods.data import TrainingData
from scen.methods.prompts import spoken
from scen.methods.protocol import Method
from scen.methods.shape import Shape
from scen.pairs import Vocabulary

MAX_PROMPTS = 300_000  # C-GQA has 278,362 pairs.
SCALE = 100  # From cosines to logits. SigLIP's own is about 117.


class ZeroShot(Method[ZeroShotConfig]):
    Config = ZeroShotConfig
    sentences: Tensor  # [S * O, T]

    def __init__(self, config: ZeroShotConfig, vocabulary: Vocabulary, shape: Shape) -> None:
        super().__init__(config, vocabulary, shape)
        if vocabulary.pair_count > MAX_PROMPTS:
            raise ScenError(
                f"zero-shot embeds a sentence for each of up to {MAX_PROMPTS:,} pairs, and this dataset has "
                f"{vocabulary.pair_count:,}. Choose another method."
            )
        self.register_buffer("sentences", torch.zeros(vocabulary.pair_count, shape.output))

    def start(self, data: TrainingData) -> None:
        assert data.embed_text
        prompts = (
            self.config.zero_shot.prompt.replace("{state}", spoken(state)).replace(
                "{object}", spoken(object_)
            )
            for state, object_ in product(self.vocabulary.states, self.vocabulary.objects)
        )
        self.sentences = data.embed_text(tuple(prompts))

    def encode(self, features: Tensor) -> Tensor:
        return SCALE * normalize(self.output_of(features), dim=1)

    def score(self, encoded: Tensor, pairs: Tensor) -> Tensor:
        return (self.sentences[pairs] @ encoded.T).T
