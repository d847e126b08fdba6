"""A trained model in use."""

import difflib
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from scen.calibration.model import CalibratedModel
from scen.datasets.files.listing import find_images
from scen.datasets.labels.pair_lists import read_pair_list
from scen.errors import ScenError
from scen.evaluation.decision import Decision, check_ranking
from scen.methods.data import pair_ids
from scen.runs.run import Run

if TYPE_CHECKING:
    from scen.features.network import ImageSource, Network

Images = str | os.PathLike[str] | Image.Image | Iterable[str | os.PathLike[str] | Image.Image]
Pairs = str | os.PathLike[str] | Iterable[tuple[str, str]]


class Prediction(NamedTuple):
    image: str  # Its path, or its position if it has none.
    rank: int
    state: str
    object: str
    probability: float
    is_seen: bool


class Predictor:
    """Made by `scen.load` or `scen.fit`.

    Images are files, folders, s3:// URIs or Pillow images. `pairs` is what may be named: "feasible", "seen",
    a file of pairs, or (state, object) tuples. `bias` favours unseen pairs; validation chose its default.
    """

    def __init__(self, run: Run, model: CalibratedModel, network: "Network | None" = None) -> None:
        self.vocabulary = run.vocabulary
        self.history = run.history  # Each epoch's losses and validation AUC.
        self._model = model
        self._network = network
        self._seen = frozenset(self.vocabulary.seen)
        self._device = model.feasible.device

    def predict(
        self, images: Images, *, topk: int = 3, pairs: Pairs = "feasible", bias: float | None = None
    ) -> list[Prediction]:
        """The `topk` likeliest pairs of each image."""
        return list(self.stream(images, topk=topk, pairs=pairs, bias=bias))

    def stream(
        self, images: Images, *, topk: int = 3, pairs: Pairs = "feasible", bias: float | None = None
    ) -> Iterator[Prediction]:
        """`predict`, a few images at a time. Unreadable images are reported together, at the end."""
        decision = self._decision(pairs, bias, topk)
        return (
            row
            for names, features in self._embed(images)
            for row in self._rank(names, features, decision, topk)
        )

    def predict_features(
        self, features: ArrayLike, *, topk: int = 3, pairs: Pairs = "feasible", bias: float | None = None
    ) -> list[Prediction]:
        """`predict` for rows of features like those that the model was trained on."""
        rows = as_features(features, "features").to(self._device)
        return list(
            self._rank(list(map(str, range(len(rows)))), rows, self._decision(pairs, bias, topk), topk)
        )

    def retrieve(self, state: str, object: str, images: Images, *, topk: int = 10) -> list[Prediction]:
        """The `topk` images that most probably show this pair."""
        return list(self.stream_retrieval(state, object, images, topk=topk))

    def stream_retrieval(
        self, state: str, object: str, images: Images, *, topk: int = 10
    ) -> Iterator[Prediction]:
        """`retrieve`, with unreadable images reported after the ranking of the others."""
        (pair,) = self._ids([(state, object)])
        wanted, is_seen = pair_ids([pair], self._device), pair in self._seen
        decision = self._decision("feasible", None, topk)
        if not is_seen:
            decision = decision._replace(unseen=torch.cat([decision.unseen, wanted]).unique())

        best: list[tuple[str, float]] = []
        problem = None
        try:
            for names, features in self._embed(images):
                scorer = self._model.scorer(features, "open")
                scores = torch.cat(list(scorer(wanted)), dim=1).T.double() + (0 if is_seen else decision.bias)
                batch = zip(names, decision.probability(scorer, scores)[:, 0].tolist(), strict=True)
                best = sorted([*best, *batch], key=lambda item: -item[1])[:topk]
        except ScenError as error:
            problem = error
        yield from (
            Prediction(name, rank, state, object, p, is_seen) for rank, (name, p) in enumerate(best, 1)
        )
        if problem:
            raise problem

    def _rank(
        self, names: list[str], features: Tensor, decision: Decision, topk: int
    ) -> Iterator[Prediction]:
        k = min(topk, len(decision.seen) + len(decision.unseen))
        scorer = self._model.scorer(features, "open")
        ranking = decision.rank(scorer, decision.shortlist(scorer, k), k)
        for name, pairs, probabilities in zip(
            names, ranking.pairs.tolist(), ranking.probabilities.tolist(), strict=True
        ):
            for rank, (pair, probability) in enumerate(zip(pairs, probabilities, strict=True), 1):
                yield Prediction(name, rank, *self.vocabulary.names(pair), probability, pair in self._seen)

    def _embed(self, images: Images) -> Iterator[tuple[list[str], Tensor]]:
        if not self._network:
            raise ScenError(
                "This model was trained on imported features, so it has no backbone to read images with. "
                "Train on the images, or give features to predict_features() in Python."
            )
        given = [images] if isinstance(images, str | os.PathLike | Image.Image) else list(images)
        if odd := [image for image in given if not isinstance(image, str | os.PathLike | Image.Image)]:
            raise ScenError(
                f"Images must be paths or Pillow images, not {type(odd[0]).__name__}. See Image.fromarray."
            )
        sources: list[Iterable[tuple[str, ImageSource]]] = [
            [(str(place), image)] if isinstance(image, Image.Image) else find_images([os.fspath(image)])
            for place, image in enumerate(given)
        ]
        return self._network.embed(image for source in sources for image in source)

    def _decision(self, pairs: Pairs, bias: float | None, topk: int) -> Decision:
        check_ranking(topk, bias)
        decision = self._model.decision("open", () if pairs == "seen" else None)
        if pairs not in ("feasible", "seen"):
            if isinstance(pairs, str | os.PathLike):
                ids = set(read_pair_list(os.fspath(pairs), self.vocabulary))
            else:
                ids = set(self._ids(as_pairs(pairs, "pairs")))
            decision = decision._replace(
                seen=pair_ids(ids & self._seen, self._device), unseen=pair_ids(ids - self._seen, self._device)
            )
        return decision if bias is None else decision._replace(bias=bias)

    def _ids(self, pairs: list[tuple[str, str]]) -> list[int]:
        for place, (kind, known) in enumerate(
            (("state", self.vocabulary.states), ("object", self.vocabulary.objects))
        ):
            if unknown := sorted({pair[place] for pair in pairs} - set(known)):
                nearest = ", ".join(difflib.get_close_matches(unknown[0], known, cutoff=0))
                raise ScenError(f"The model knows no {kind} '{unknown[0]}'. The nearest are: {nearest}.")
        return [pair for pair in self.vocabulary.ids(pairs) if pair is not None]


def as_features(array: ArrayLike, name: str) -> Tensor:
    rows = (
        array.detach().float() if isinstance(array, Tensor) else torch.tensor(np.asarray(array, np.float32))
    )
    if rows.ndim != 2 or not rows.numel() or not rows.isfinite().all():
        raise ScenError(
            f"`{name}` must be finite numbers, a row for each image; its shape is {tuple(rows.shape)}."
        )
    return rows


def as_pairs(pairs: Iterable[tuple[str, str]], name: str) -> list[tuple[str, str]]:
    given = list(pairs)
    if not given or any(np.shape(pair) != (2,) for pair in given):
        raise ScenError(f'`{name}` must be (state, object) tuples, as in [("red", "car")].')
    return [(str(state), str(object_)) for state, object_ in given]
