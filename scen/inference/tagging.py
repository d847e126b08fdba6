"""A job's share of a tagging: images are read where they lie, and only the answers are kept."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import torch

from scen import progress
from scen.datasets.files.listing import read_key
from scen.images import is_image
from scen.inference.loading import load
from scen.inference.predictor import Predictor
from scen.inference.tag_shards import (
    ListedImage,
    Setup,
    as_text,
    is_answered,
    read_shard,
    write_answers,
)
from scen.runs.run import frozen_run
from scen.store.location import BROKEN_LINK
from scen.store.opening import open_location
from scen.store.store import Store, sha256

logger = logging.getLogger("scen.jobs")


def tag_shards(
    store: Store, setup: Setup, shards: Sequence[str], device: torch.device, method: str | None
) -> None:
    run = frozen_run(store, setup.run)
    predictor = load(run, store=store.uri, device=str(device), method=method)
    model = {
        "run_id": run.run_id,
        "trained_at": run.finished_at,
        "options": setup.options,
        "setup_id": setup.id,
    }
    count = 0
    for done, shard in enumerate(shards, 1):
        if not is_answered(store, run.run_id, shard):
            images = read_shard(store, shard)
            rows = _answers(predictor, setup.arguments, images)
            write_answers(store, run.run_id, shard, (row | model for row in rows))
            count += len(images)
        progress.report("Tagging shards", done, len(shards))
    logger.info("Read %d images", count)


class _Reader:
    """Notes what it can of each file as the bytes go by."""

    def __init__(self) -> None:
        self.contents: dict[str, str] = {}
        self.strays: set[str] = set()

    def read(self, listed: ListedImage) -> bytes:
        data = read_key(open_location(listed.root), listed.key)
        self.contents[listed.image] = sha256(data)
        if listed.unsure and not is_image(data):
            self.strays.add(listed.image)
        return data

    def is_settled(self, listed: ListedImage) -> bool:
        """Whether reading it again is pointless until the listing changes. Rights can change unseen."""
        return listed.image in self.contents or listed.stamp.endswith(BROKEN_LINK)


def _answers(
    predictor: Predictor, arguments: dict[str, Any], images: Sequence[ListedImage]
) -> Iterator[dict[str, Any]]:
    reader = _Reader()
    rows: list[dict[str, Any]] = []

    def note(name: str, problem: str) -> None:
        rows.append({"image": name, "problem": None if name in reader.strays else as_text(problem)})

    assert predictor.network
    sources = ((listed.image, partial(reader.read, listed)) for listed in images)
    for names, features in predictor.network.embed(sources, on_unreadable=note):
        rows.extend(each._asdict() for each in predictor.rank(names, features, **arguments))
    now = datetime.now(UTC)
    by_name = {listed.image: listed for listed in images}
    for row in rows:
        listed = by_name[row["image"]]
        stamp = listed.stamp if reader.is_settled(listed) else None
        content = reader.contents.get(listed.image)
        yield {**row, "tagged_at": now, "content": content, "stamp": stamp, "revision": listed.revision}
