"""A linear probe: two logistic regressions on the backbone's output, one for states and one for objects."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from scen.methods.configs import ProbeConfig
from scen.methods.data import TrainingData
from scen.methods.protocol import Method
from scen.methods.scoring import add_word_scores, validate
from scen.methods.shape import Shape
from scen.methods.standardiser import mean_and_scale, sample
from scen.pairs import Vocabulary

PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4)  # A tie goes to the stronger one.
_ITERATIONS = 40  # For each penalty, which starts from the solution of the one before.


class Probe(Method[ProbeConfig]):
    Config = ProbeConfig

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
        regressions = Regressions(
            self.output_of(data.train.features), *self.words_of(data.train.pairs), self.vocabulary
        )
        best = -1.0, self.state_dict()
        for penalty in [self.config.probe.penalty] if self.config.probe.penalty else PENALTIES:
            self.words.load_state_dict(regressions.solve(penalty))
            if (value := validate(self, data)) > best[0]:
                best = value, copy.deepcopy(self.state_dict())
        self.load_state_dict(best[1])


class Regressions:
    """Both regressions on standardised inputs, solved together by L-BFGS.

    They are solved along the inputs' principal axes, each scaled by its curvature. That leaves the solution
    as it is, and reaches it in a fraction of the iterations.
    """

    def __init__(self, inputs: Tensor, states: Tensor, objects: Tensor, vocabulary: Vocabulary) -> None:
        self._labels, self._counts = (states, objects), [len(vocabulary.states), len(vocabulary.objects)]
        self._mean, self._scale = mean_and_scale(sample(inputs))
        standard = (inputs - self._mean).div_(self._scale)
        self._variances, self._axes = torch.linalg.eigh(standard.T @ standard / len(standard))
        self._inputs = standard @ self._axes
        self._weight = inputs.new_zeros(inputs.shape[1], sum(self._counts))
        self._bias = inputs.new_zeros(sum(self._counts), requires_grad=True)

    def solve(self, penalty: float) -> dict[str, Tensor]:
        """The weight and the bias of a linear layer on the raw inputs."""
        stretch = (self._variances.clamp(min=0) / max(self._counts) + penalty).rsqrt()[:, None]
        free = (self._weight / stretch).requires_grad_()
        bias_stretch = max(self._counts) ** 0.5
        solver = torch.optim.LBFGS(
            [free, self._bias], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            solver.zero_grad()
            weight = free * stretch
            logits = torch.addmm(self._bias * bias_stretch, self._inputs, weight).split(self._counts, dim=1)
            loss = sum(map(cross_entropy, logits, self._labels), penalty / 2 * weight.square().sum())
            loss.backward()
            return loss

        solver.step(objective)
        self._weight = free.detach() * stretch
        weight = (self._axes @ self._weight).T / self._scale
        return {"weight": weight, "bias": self._bias.detach() * bias_stretch - weight @ self._mean}
