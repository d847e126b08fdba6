"""A trained model in use."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypedDict, Unpack

import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from scen.calibration.model import CalibratedModel
from scen.datasets.files.listing import find_images
from scen.datasets.labels.pair_lists import read_pair_list
from scen.errors import ScenError
from scen.evaluation.decision import Ranking, check_ranking
from scen.inference.answers import Prediction, Ranked, answer, as_rows
from scen.inference.deciding import Policy, make_policy
from scen.inference.inputs import as_features, as_pairs, known_pairs
from scen.methods.data import pair_ids
from scen.runs.run import Run

if TYPE_CHECKING:
    from scen.features.network import ImageSource, Network

Images = str | os.PathLike[str] | Image.Image | Iterable[str | os.PathLike[str] | Image.Image]
Pairs = str | os.PathLike[str] | Iterable[tuple[str, str]]


class Options(TypedDict, total=False):
    topk: int  # Pairs for each image: 3 by default.
    pairs: Pairs  # What may be named: "feasible" (the default), "seen", a file, or (state, object) tuples.
    unseen_share: float | None  # The share of images that show an unseen pair. The model has a default.
    bias: float | None  # In place of that share: what is added to the scores of unseen pairs.
    precision: float | None  # Accept only the answers that held-out images show to be right this often.


class Predictor:
    """Made by `scen.load` or `scen.fit`.

    Images are files, folders, s3:// URIs, tables of paths or Pillow images.
    """

    def __init__(self, run: Run, model: CalibratedModel, network: "Network | None" = None) -> None:  # noqa: UP037
        self.vocabulary = run.vocabulary
        self.history = run.history  # Each epoch's losses and validation AUC.
        self.model = model
        self.network = network
        self._seen = frozenset(self.vocabulary.seen)
        self._device = model.feasible.device
        self._make_policy = lru_cache(maxsize=1)(partial(make_policy, model))

    def predict(self, images: Images, **options: Unpack[Options]) -> list[Prediction]:
        """The `topk` likeliest pairs of each image."""
        return list(self.stream(images, **options))

    def stream(self, images: Images, **options: Unpack[Options]) -> Iterator[Prediction]:
        """`predict`, a few images at a time. Unreadable images are reported together, at the end."""
        policy, topk = self._policy(**options)
        return (row for batch in self._embed(images) for row in answer(self.model, *batch, policy, topk))

    def predict_features(self, features: ArrayLike, **options: Unpack[Options]) -> list[Prediction]:
        """`predict` for rows of features like those that the model was trained on."""
        rows = as_features(features, "features").to(self._device)
        return self.rank(list(map(str, range(len(rows)))), rows, **options)

    def rank(self, names: list[str], features: Tensor, **options: Unpack[Options]) -> list[Prediction]:
        """`predict` for a batch that `network.embed` gave."""
        return list(answer(self.model, names, features, *self._policy(**options)))

    def retrieve(self, state: str, object: str, images: Images, *, topk: int = 10) -> list[Prediction]:
        """The `topk` images that most probably show this pair."""
        return list(self.stream_retrieval(state, object, images, topk=topk))

    def stream_retrieval(
        self, state: str, object: str, images: Images, *, topk: int = 10
    ) -> Iterator[Prediction]:
        """`retrieve`, with unreadable images reported after the ranking of the others."""
        (pair,) = known_pairs(self.vocabulary, [(state, object)])
        wanted, is_seen = pair_ids([pair], self._device), pair in self._seen
        policy, _ = self._policy(topk=topk)
        decision = policy.naming
        if not is_seen:
            decision = decision._replace(unseen=torch.cat([decision.unseen, wanted]).unique())

        best: list[Prediction] = []
        problem = None
        try:
            for names, features in self._embed(images):
                scorer = self.model.scorer(features, "open")
                scores = torch.cat(list(scorer(wanted)), dim=1).T.double() + (0 if is_seen else decision.bias)
                ranking = Ranking(wanted.expand(len(names), 1), decision.probability(scorer, scores))
                is_first = decision.shortlist(scorer, 1).ranked(decision.bias, 1).pairs[:, 0] == pair
                batch = as_rows(self.model, names, features, Ranked(scorer, decision, ranking), is_first)
                best = sorted([*best, *batch], key=lambda row: -row.probability)[:topk]
        except ScenError as error:
            problem = error
        yield from (row._replace(rank=rank) for rank, row in enumerate(best, 1))
        if problem:
            raise problem

    def _embed(self, images: Images) -> Iterator[tuple[list[str], Tensor]]:
        if not self.network:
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
        return self.network.embed(image for source in sources for image in source)

    def _policy(
        self,
        topk: int = 3,
        pairs: Pairs = "feasible",
        unseen_share: float | None = None,
        bias: float | None = None,
        precision: float | None = None,
    ) -> tuple[Policy, int]:
        check_ranking(topk, bias)
        if pairs in ("feasible", "seen"):
            ids = self._seen if pairs == "seen" else None
        elif isinstance(pairs, str | os.PathLike):
            ids = frozenset(read_pair_list(os.fspath(pairs), self.vocabulary))
        else:
            ids = frozenset(known_pairs(self.vocabulary, as_pairs(pairs, "pairs")))
        return self._make_policy(ids, bias, precision, unseen_share), topk
