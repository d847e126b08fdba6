"""What a text tower is told about states, objects and pairs."""

import re

from torch import Tensor

from scen.methods.data import TrainingData


def embed_words(data: TrainingData) -> Tensor | None:  # [S + O, T]
    """Unit-length rows for the states, then for the objects. None without a text tower."""
    if not data.embed_text:
        return None
    states = (f"a photo of something {spoken(state)}." for state in data.vocabulary.states)
    objects = (f"a photo of {spoken(object_)}." for object_ in data.vocabulary.objects)
    return data.embed_text((*states, *objects))


def spoken(name: str) -> str:
    return re.sub(r"[._]+", " ", name).lower()
