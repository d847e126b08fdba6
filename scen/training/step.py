"""One training step. Its shapes are static, and nothing in it waits for the device."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from scen.config import RunConfig
from scen.model.losses import adversarial_loss, contrastive_loss, discriminator_loss
from scen.model.scen import Scen
from scen.model.stm import Generator, discriminator
from scen.pairs import Vocabulary
from scen.training.data import Rows
from scen.training.sampling import PositivePool, draw_negatives


class Losses(NamedTuple):
    total: Tensor
    classifier: Tensor
    state_contrast: Tensor
    object_contrast: Tensor
    adversarial: Tensor
    reclassification: Tensor
    discriminator: Tensor  # Not part of the total: it alone trains the discriminator.


class Networks(nn.Module):
    def __init__(self, features: int, vocabulary: Vocabulary, config: RunConfig) -> None:
        super().__init__()
        self.model = Scen(features, len(vocabulary.states), len(vocabulary.objects), config.model)
        self.generator = Generator(features, config.model)
        self.discriminator = discriminator(features, config.model)


class Step:
    def __init__(self, networks: Networks, rows: Rows, vocabulary: Vocabulary, config: RunConfig) -> None:
        self._networks = networks
        self._config = config
        self._features = rows.features
        self._states = rows.pairs // len(vocabulary.objects)
        self._objects = rows.pairs % len(vocabulary.objects)
        self._same_state, self._same_object = PositivePool(self._states), PositivePool(self._objects)
        self._players = [*networks.model.parameters(), *networks.generator.parameters()]
        self._judge = list(networks.discriminator.parameters())
        self.optimisers = [
            torch.optim.AdamW(
                group, config.train.learning_rate, weight_decay=config.train.weight_decay, fused=True
            )
            for group in (self._players, self._judge)
        ]

    def __call__(self, anchors: Tensor) -> Tensor:  # [B] -> one value for each of Losses' fields
        losses = self.losses(anchors)
        self._networks.zero_grad()
        torch.autograd.backward(losses.total, inputs=self._players)
        if self._config.loss.beta:
            torch.autograd.backward(losses.discriminator, inputs=self._judge)
        for optimiser in self.optimisers:
            optimiser.step()
        return torch.stack(losses).detach()

    def losses(self, anchors: Tensor) -> Losses:
        model, weights, contrast = self._networks.model, self._config.loss, self._config.contrast
        states, objects = self._states[anchors], self._objects[anchors]
        real = self._inputs(anchors)
        state_contrast = object_contrast = adversarial = reclassification = judged = real.new_zeros(())

        if weights.contrast:
            state_positives = self._inputs(self._same_state.draw(anchors))
            object_positives = self._inputs(self._same_object.draw(anchors))
            h_s, h_s_positive = model.state_encoder(torch.cat([real, state_positives])).chunk(2)
            h_o, h_o_positive = model.object_encoder(torch.cat([real, object_positives])).chunk(2)
            negatives = draw_negatives(states, objects, contrast.negatives)
            state_contrast = contrastive_loss(h_s, h_s_positive, negatives, temperature=contrast.tau_state)
            object_contrast = contrastive_loss(h_o, h_o_positive, negatives, temperature=contrast.tau_object)
        else:
            h_s, h_o = model.state_encoder(real), model.object_encoder(real)
        classifier = self._classify(h_s, h_o, states, objects)

        if weights.beta:
            # The batch is shuffled, so an anchor's neighbour lends it a random state.
            virtual = self._networks.generator(h_s.roll(1, 0), h_o)
            judge = self._networks.discriminator
            adversarial = adversarial_loss(judge(virtual))
            judged = discriminator_loss(*judge(torch.cat([real, virtual.detach()])).chunk(2))
            reclassification = self._classify(
                model.state_encoder(virtual), model.object_encoder(virtual), states.roll(1), objects
            )

        contrastive_space = classifier + weights.contrast * (state_contrast + object_contrast)
        total = weights.alpha * contrastive_space + weights.beta * (adversarial + reclassification)
        return Losses(
            total, classifier, state_contrast, object_contrast, adversarial, reclassification, judged
        )

    def _inputs(self, rows: Tensor) -> Tensor:
        return self._networks.model.prepare(self._features.index_select(0, rows))

    def _classify(self, h_s: Tensor, h_o: Tensor, states: Tensor, objects: Tensor) -> Tensor:
        model, smoothing = self._networks.model, self._config.loss.label_smoothing
        return cross_entropy(model.state_classifier(h_s), states, label_smoothing=smoothing) + cross_entropy(
            model.object_classifier(h_o), objects, label_smoothing=smoothing
        )
