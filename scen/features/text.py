"""Embeddings of sentences from SigLIP's text tower, cached like image features."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from scen import progress
from scen.acceleration import accelerate
from scen.features.cache import load_features, to_bytes
from scen.features.extractor import Extractor, unpacked
from scen.records import digest
from scen.store.shards import feature_shards
from scen.store.store import Store

_BATCH = 16


def embed_text(store: Store, extractor: Extractor, device: torch.device, prompts: tuple[str, ...]) -> Tensor:
    """A unit-length row for each prompt."""
    key = digest(extractor.weights.files, "text", extractor.version)
    shards = feature_shards(store, key)
    if new := [prompt for prompt in dict.fromkeys(prompts) if prompt not in shards]:
        shards.add(_embed(store, extractor, new, device))
    return torch.nn.functional.normalize(load_features(store, key, prompts), dim=1).to(device)


@torch.no_grad()
def _embed(
    store: Store, extractor: Extractor, prompts: list[str], device: torch.device
) -> Iterator[tuple[str, bytes]]:
    from transformers import AutoTokenizer, SiglipTextModel
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with unpacked(extractor.weights, store) as folder:
        tower: Any = SiglipTextModel.from_pretrained(folder, dtype=torch.float32).eval()
        tokenizer = AutoTokenizer.from_pretrained(folder)
    accelerate(tower.to(device))
    length = tower.config.max_position_embeddings  # SigLIP was trained on text padded to its full length.
    for start in range(0, len(prompts), _BATCH):
        batch = prompts[start : start + _BATCH]
        tokens = tokenizer(
            batch, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        yield from zip(
            batch, map(to_bytes, tower(tokens.input_ids.to(device)).pooler_output.cpu()), strict=True
        )
        progress.report("Embedding text", start + len(batch), len(prompts))
