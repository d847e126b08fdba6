"""One training step. Its shapes are static, and nothing in it waits for the device."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from scen.config import RunConfig
from scen.model.losses import (
    adversarial_loss,
    classifier_loss,
    contrastive_loss,
    discriminator_loss,
    joint_loss,
)
from scen.model.scen import Scen
from scen.model.stm import Generator, discriminator
from scen.pairs import Vocabulary
from scen.training.data import Rows, pair_ids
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
        self._features, self._pairs = rows
        self._seen = pair_ids(vocabulary.seen, rows.pairs.device)
        self._states = rows.pairs // len(vocabulary.objects)
        self._objects = rows.pairs % len(vocabulary.objects)
        self._same_state, self._same_object = PositivePool(self._states), PositivePool(self._objects)
        self._players = [*networks.model.parameters(), *networks.generator.parameters()]
        self._critic = list(networks.discriminator.parameters())
        self.optimisers = [
            torch.optim.AdamW(
                group, config.train.learning_rate, weight_decay=config.train.weight_decay, fused=True
            )
            for group in (self._players, self._critic)
        ]

    def __call__(self, anchors: Tensor) -> Tensor:  # [B] -> one value for each of Losses' fields
        losses = self.losses(anchors)
        self._networks.zero_grad()
        torch.autograd.backward(losses.total, inputs=self._players)
        if self._config.loss.beta:
            torch.autograd.backward(losses.discriminator, inputs=self._critic)
        for optimiser in self.optimisers:
            optimiser.step()
        return torch.stack(losses).detach()

    def losses(self, anchors: Tensor) -> Losses:
        model, weights, contrast = self._networks.model, self._config.loss, self._config.contrast
        states, objects = self._states[anchors], self._objects[anchors]
        real = self._inputs(anchors)
        state_contrast = object_contrast = adversarial = reclassification = judged = real.new_zeros(())

        h_s, h_s_positive = self._encode(model.state_encoder, real, anchors, states, self._same_state)
        h_o, h_o_positive = self._encode(model.object_encoder, real, anchors, objects, self._same_object)
        logits = model.state_classifier(h_s), model.object_classifier(h_o)
        if weights.joint:
            classifier = joint_loss(
                *logits, self._seen, self._pairs[anchors], smoothing=weights.label_smoothing
            )
        else:
            classifier = classifier_loss(*logits, states, objects, smoothing=weights.label_smoothing)

        if weights.contrast:
            negatives = draw_negatives(states, objects, contrast.negatives)
            state_contrast = contrastive_loss(h_s, h_s_positive, negatives, temperature=contrast.tau_state)
            object_contrast = contrastive_loss(h_o, h_o_positive, negatives, temperature=contrast.tau_object)

        if weights.beta:
            count = math.ceil(self._config.train.virtual_share * len(anchors))
            # The batch is shuffled, so an anchor's neighbour lends it a random state.
            virtual = self._networks.generator(h_s.roll(1, 0)[:count], h_o[:count])
            adversarial, judged = self._judge(real[:count], virtual)
            reclassification = self._reclassify(virtual, states.roll(1)[:count], objects[:count])

        contrastive_space = classifier + weights.contrast * (state_contrast + object_contrast)
        stm = weights.adversarial * adversarial + reclassification
        total = weights.alpha * contrastive_space + weights.beta * stm
        return Losses(
            total, classifier, state_contrast, object_contrast, adversarial, reclassification, judged
        )

    def _inputs(self, rows: Tensor) -> Tensor:
        return self._networks.model.prepare(self._features.index_select(0, rows))

    def _encode(
        self, encoder: nn.Module, inputs: Tensor, anchors: Tensor, labels: Tensor, pool: PositivePool
    ) -> tuple[Tensor, Tensor]:
        """The prototypes of the anchors, and of their positives."""
        if self._config.loss.contrast and self._config.contrast.positives == "dataset":
            positives = self._inputs(pool.draw(anchors))
            prototypes, partners = encoder(torch.cat([inputs, positives])).chunk(2)
            return prototypes, partners
        prototypes = encoder(inputs)
        places = torch.arange(len(labels), device=labels.device)
        return prototypes, prototypes.index_select(0, PositivePool(labels).draw(places))

    def _judge(self, real: Tensor, virtual: Tensor) -> tuple[Tensor, Tensor]:
        """The generator's loss and the discriminator's."""
        judge = self._networks.discriminator
        return adversarial_loss(judge(virtual)), discriminator_loss(
            *judge(torch.cat([real, virtual.detach()])).chunk(2)
        )

    def _reclassify(self, virtual: Tensor, states: Tensor, objects: Tensor) -> Tensor:
        logits = self._networks.model.classify(virtual)
        return classifier_loss(*logits, states, objects, smoothing=self._config.loss.label_smoothing)
