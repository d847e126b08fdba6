"""A linear probe: two logistic regressions on the backbone's output, one for states and one for objects."""

from functools import cache

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from scen.methods.choosing import choose
from scen.methods.configs import ProbeConfig
from scen.methods.data import TrainingData
from scen.methods.protocol import Method
from scen.methods.regressions import Regressions
from scen.methods.scoring import add_word_scores, validate
from scen.methods.shape import Shape
from scen.pairs import Vocabulary

USUAL_PENALTY = 0.03


class Probe(Method[ProbeConfig]):
    Config = ProbeConfig
    penalties: tuple[float, ...] = (1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4)  # Strongest first.

    def __init__(self, config: ProbeConfig, vocabulary: Vocabulary, shape: Shape) -> None:
        super().__init__(config, vocabulary, shape)
        self.words = nn.Linear(shape.output, len(vocabulary.states) + len(vocabulary.objects))

    def encode(self, features: Tensor) -> Tensor:
        logits: Tensor = self.words(self.output_of(features))
        return logits

    def score(self, encoded: Tensor, pairs: Tensor) -> Tensor:
        return add_word_scores(encoded, pairs, len(self.vocabulary.objects))

    def word_embeddings(self) -> Tensor:
        return self.words.weight

    def start(self, data: TrainingData) -> None:
        counts = [len(self.vocabulary.states), len(self.vocabulary.objects)]
        solve = cache(
            Regressions(self.output_of(data.train.features), counts, self.loss, data.train.pairs).solve
        )

        def with_penalty(penalty: float) -> float:
            self.words.load_state_dict(solve(penalty))
            return validate(self, data)

        penalty = self.config.probe.penalty
        penalty = penalty or choose(self, data, "penalty", self.penalties, with_penalty, USUAL_PENALTY)
        for stronger in (each for each in self.penalties if each > penalty):
            solve(stronger)  # It is the quick way to a weak penalty's solution.
        self.words.load_state_dict(solve(penalty))

    def loss(self, state_logits: Tensor, object_logits: Tensor, pairs: Tensor) -> Tensor:
        states, objects = self.words_of(pairs)
        return cross_entropy(state_logits, states) + cross_entropy(object_logits, objects)
