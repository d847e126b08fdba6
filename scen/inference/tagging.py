"""A job's share of a tagging: images are read where they lie, and only the answers are kept.

All of a job's shards go through the network as one stream. Storage is read ahead of it and written behind it,
so that it never waits between two shards.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from scen import progress
from scen.datasets.files.listing import read_key
from scen.images import is_image
from scen.inference.deciding import unmet_precision
from scen.inference.loading import load
from scen.inference.predictor import Predictor
from scen.inference.tag_shards import (
    ListedImage,
    Setup,
    as_text,
    is_answered,
    read_shard,
    write_answers,
    write_caution,
)
from scen.read_ahead import read_ahead
from scen.runs.run import frozen_run
from scen.store.location import BROKEN_LINK, Location
from scen.store.opening import open_location
from scen.store.store import Store, sha256

logger = logging.getLogger("scen.jobs")


def tag_shards(
    store: Store, setup: Setup, shards: Sequence[str], device: torch.device, method: str | None
) -> None:
    run = frozen_run(store, setup.run)
    predictor = load(run, store=store.uri, device=str(device), method=method)
    assert predictor.network
    choices = {name: setup.arguments.get(name) for name in ("bias", "precision", "unseen_share")}
    if caution := unmet_precision(predictor.model, **choices):
        write_caution(store, setup, caution)
    with ThreadPoolExecutor(1) as writer:
        stream = _Stream(store, setup, shards, predictor, run.finished_at, writer)
        for names, features in predictor.network.embed(stream.sources(), on_unreadable=stream.add):
            for name, row in zip(names, features, strict=True):
                stream.add(name, row)
        stream.wait_for_writer()
    logger.info("Read %d images", stream.count)


class _Shard:
    """Notes what it can of each file as the bytes go by."""

    def __init__(self, key: str, images: Sequence[ListedImage]) -> None:
        self.key, self.images = key, {listed.image: listed for listed in images}
        self.results: dict[str, Tensor | str] = {}  # An image's features, or why it has none.
        self._contents: dict[str, str] = {}
        self._strays: set[str] = set()

    def read(self, location: Location, listed: ListedImage) -> bytes:
        data = read_key(location, listed.key)
        self._contents[listed.image] = sha256(data)
        if listed.unsure and not is_image(data):
            self._strays.add(listed.image)
        return data

    def rows(self, predictor: Predictor, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The images are ranked together, as that takes little longer than for one batch."""
        features = {name: row for name, row in self.results.items() if isinstance(row, Tensor)}
        if features:
            for ranked in predictor.rank(list(features), torch.stack(list(features.values())), **arguments):
                yield ranked._asdict() | self._file(ranked.image)
        for name, problem in self.results.items():
            if isinstance(problem, str):
                yield {"problem": None if name in self._strays else as_text(problem)} | self._file(name)

    def _file(self, name: str) -> dict[str, Any]:
        listed, content = self.images[name], self._contents.get(name)
        # Without a stamp it is read again next time, as rights can change and leave the listing as it is.
        stamp = listed.stamp if content or listed.stamp.endswith(BROKEN_LINK) else None
        return {"image": name, "content": content, "stamp": stamp, "revision": listed.revision}


class _Stream:
    """Hands out the images of the unanswered shards, and answers each shard when its last one is back."""

    def __init__(
        self,
        store: Store,
        setup: Setup,
        keys: Sequence[str],
        predictor: Predictor,
        trained_at: datetime,
        writer: ThreadPoolExecutor,
    ) -> None:
        self._store, self._setup, self._keys = store, setup, keys
        self._predictor, self._writer = predictor, writer
        self._model = {
            "run_id": setup.run_id,
            "trained_at": trained_at,
            "options": setup.options,
            "setup_id": setup.id,
        }
        self._waiting: dict[str, _Shard] = {}  # By image.
        self._writing: Future[None] | None = None
        self._done = self.count = 0  # Shards, and images.

    def sources(self) -> Iterator[tuple[str, Callable[[], bytes]]]:
        for shard in read_ahead(self._open, self._keys, threads=2, room=2):
            if not shard:
                self._advance()
                continue
            location = cache(open_location)
            for name, listed in shard.images.items():
                self._waiting[name] = shard
                yield name, partial(shard.read, location(listed.root), listed)

    def add(self, name: str, result: Tensor | str) -> None:
        shard = self._waiting.pop(name)
        shard.results[name] = result
        self.count += 1
        if len(shard.results) == len(shard.images):
            common = self._model | {"tagged_at": datetime.now(UTC)}
            rows = [row | common for row in shard.rows(self._predictor, self._setup.arguments)]
            self.wait_for_writer()
            self._writing = self._writer.submit(
                write_answers, self._store, self._setup.run_id, shard.key, rows
            )
            self._advance()

    def wait_for_writer(self) -> None:
        if self._writing:
            self._writing.result()

    def _open(self, key: str) -> _Shard | None:
        if is_answered(self._store, self._setup.run_id, key):
            return None
        return _Shard(key, read_shard(self._store, key))

    def _advance(self) -> None:
        self._done += 1
        progress.report("Tagging shards", self._done, len(self._keys))
