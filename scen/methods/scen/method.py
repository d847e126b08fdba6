"""SCEN as a method. Its losses have static shapes, and nothing in them waits for the device."""

import math
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from scen.methods.choosing import choose_multiple
from scen.methods.configs import ScenConfig
from scen.methods.data import Batch, TrainingData
from scen.methods.prompts import embed_words
from scen.methods.protocol import Method
from scen.methods.scen.linear_path import LinearPath
from scen.methods.scen.losses import (
    adversarial_loss,
    classifier_loss,
    contrastive_loss,
    discriminator_loss,
    joint_loss,
)
from scen.methods.scen.networks import Classifiers
from scen.methods.scen.sampling import PositivePool, draw_negatives
from scen.methods.scen.stm import Generator, discriminator
from scen.methods.scoring import ROWS_AT_ONCE, add_word_scores, encode
from scen.methods.shape import Shape
from scen.pairs import Vocabulary

LINEAR_WEIGHTS = (0, 0.25, 0.5, 1, 2)
ZERO_SHOT_WEIGHTS = (0, 20, 40, 80, 160)  # SigLIP's own scale for cosines is about 117.


class Scen(Method[ScenConfig]):
    Config = ScenConfig
    names: Tensor  # [S + O, T], the words' text embeddings times the zero-shot prior's weight.

    def __init__(self, config: ScenConfig, vocabulary: Vocabulary, shape: Shape) -> None:
        super().__init__(config, vocabulary, shape)
        states, objects = len(vocabulary.states), len(vocabulary.objects)
        self.plausibility = config.model.plausibility
        self.model = Classifiers(shape.features, states, objects, config.model)
        self.linear = LinearPath(vocabulary, shape) if config.model.linear else None
        self.register_buffer("names", torch.zeros(states + objects, shape.output if shape.has_text else 0))

    def encode(self, features: Tensor) -> Tensor:
        return self.encode_prepared(features, self.model.prepare(features))

    def prepare_rows(self, features: Tensor) -> Tensor | None:
        """A subclass may read the features themselves, or train the axes."""
        return self.model.prepare_rows(features) if type(self) is Scen else None

    def encode_prepared(self, features: Tensor, prepared: Tensor) -> Tensor:
        return self._with_priors(self.model.words(prepared), features)

    def _with_priors(self, words: Tensor, features: Tensor) -> Tensor:
        """The classifiers' logits, plus the linear path's and the names'."""
        if self.linear:
            words = words + self.linear.encode(features)
        if not self.shape.has_text:
            return words
        return words + normalize(self.output_of(features), dim=1) @ self.names.T

    def score(self, encoded: Tensor, pairs: Tensor) -> Tensor:
        return add_word_scores(encoded, pairs, len(self.vocabulary.objects))

    def word_embeddings(self) -> Tensor:
        return self.model.word_embeddings()

    def start(self, data: TrainingData) -> None:
        self.generator = Generator(self.model.inputs, self.config.model)
        self.discriminator = discriminator(self.model.inputs, self.config.model)
        from_dataset = self.config.loss.contrast and self.config.contrast.positives == "dataset"
        self._same_state, self._same_object = (
            PositivePool(labels) if from_dataset else None for labels in self.words_of(data.train.pairs)
        )
        if (names := embed_words(data)) is not None:
            self.model.start_from_names(names)
        self.model.fit_statistics(data.train.features)
        if self.linear:
            self.linear.start(data)
            self.chosen |= self.linear.chosen

    def finish(self, data: TrainingData) -> None:
        """Choose how much the linear path counts, then the names. States' names often mean little."""
        self.names.zero_()
        features = data.val.features

        @cache
        def classified() -> Tensor:
            model, prepared = self.model.eval(), self.prepare_rows(features)
            rows, classify = (features, model.forward) if prepared is None else (prepared, model.words)
            return torch.cat([*map(classify, rows.split(ROWS_AT_ONCE))])

        def encoded() -> Tensor:
            return self._with_priors(classified(), features) if type(self) is Scen else encode(self, features)

        weigh = partial(choose_multiple, self, data, encoded=encoded)
        if self.linear:
            weigh("linear", self.linear.weight, LINEAR_WEIGHTS, usual=1)
        if (names := embed_words(data)) is not None:
            count = len(self.vocabulary.states)
            weigh("object text", self.names[count:], ZERO_SHOT_WEIGHTS, usual=40, term=names[count:])
            weigh("state text", self.names[:count], ZERO_SHOT_WEIGHTS, usual=20, term=names[:count])

    def parameters_by_loss(self) -> dict[str, list[nn.Parameter]]:
        return {"discriminator": list(self.discriminator.parameters())} if self.config.loss.beta else {}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        model, weights, contrast = self.model, self.config.loss, self.config.contrast
        real = self._inputs(batch, batch.features)
        state_contrast = object_contrast = adversarial = reclassification = judged = real.new_zeros(())

        h_s, h_s_positive = self._prototypes(model.state_encoder, real, batch, batch.states, self._same_state)
        h_o, h_o_positive = self._prototypes(
            model.object_encoder, real, batch, batch.objects, self._same_object
        )
        classifier = self._classifier_loss(h_s, h_o, batch)
        if weights.contrast:
            negatives = draw_negatives(batch.states, batch.objects, contrast.negatives)
            state_contrast = contrastive_loss(h_s, h_s_positive, negatives, temperature=contrast.tau_state)
            object_contrast = contrastive_loss(h_o, h_o_positive, negatives, temperature=contrast.tau_object)
        if weights.beta:
            adversarial, judged, reclassification = self._stm_losses(real, h_s, h_o, batch)

        contrastive_space = classifier + weights.contrast * (state_contrast + object_contrast)
        stm = weights.adversarial * adversarial + reclassification
        return {
            "total": weights.alpha * contrastive_space + weights.beta * stm,
            "classifier": classifier,
            "state_contrast": state_contrast,
            "object_contrast": object_contrast,
            "adversarial": adversarial,
            "reclassification": reclassification,
            "discriminator": judged,  # Not part of the total: it alone trains the discriminator.
        }

    def _inputs(self, batch: Batch, rows: Tensor) -> Tensor:
        inputs = rows if batch.is_prepared else self.model.prepare(rows)
        noise = self.config.model.noise if self.model.axes else 0
        return inputs.add(torch.randn_like(inputs), alpha=noise) if noise else inputs

    def _prototypes(
        self, encoder: nn.Module, inputs: Tensor, batch: Batch, labels: Tensor, pool: PositivePool | None
    ) -> tuple[Tensor, Tensor]:
        """The prototypes of the anchors, and of their positives: from the pool, or else from the batch."""
        if pool:
            positives = self._inputs(batch, batch.features_of(pool.draw(batch.rows)))
            prototypes, partners = encoder(torch.cat([inputs, positives])).chunk(2)
            return prototypes, partners
        prototypes = encoder(inputs)
        places = torch.arange(len(labels), device=labels.device)
        return prototypes, prototypes.index_select(0, PositivePool(labels).draw(places))

    def _classifier_loss(self, h_s: Tensor, h_o: Tensor, batch: Batch) -> Tensor:
        logits = self.model.state_classifier(h_s), self.model.object_classifier(h_o)
        smoothing = self.config.loss.label_smoothing
        if self.config.loss.joint:
            return joint_loss(*logits, self.seen, batch.targets, smoothing=smoothing)
        return classifier_loss(*logits, batch.states, batch.objects, smoothing=smoothing)

    def _stm_losses(
        self, real: Tensor, h_s: Tensor, h_o: Tensor, batch: Batch
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The generator's loss, the discriminator's, and that of classifying the virtual features."""
        count = math.ceil(self.config.train.virtual_share * len(real))
        # The batch is shuffled, so an anchor's neighbour lends it a random state.
        virtual = self.generator(h_s.roll(1, 0)[:count], h_o[:count])
        labels = batch.states.roll(1)[:count], batch.objects[:count]
        return (
            adversarial_loss(self.discriminator(virtual)),
            discriminator_loss(
                *self.discriminator(torch.cat([real[:count].detach(), virtual.detach()])).chunk(2)
            ),
            classifier_loss(
                *self.model.classify(virtual), *labels, smoothing=self.config.loss.label_smoothing
            ),
        )
