"""States, objects and their pairs. A pair's id is `state * len(objects) + object`."""

from typing import Literal

from scen.records import Record

Split = Literal["train", "val", "test"]
HeldOutSplit = Literal["val", "test"]
World = Literal["closed", "open"]

SPLITS: tuple[Split, ...] = ("train", "val", "test")
WORLDS: tuple[World, ...] = ("closed", "open")


class Vocabulary(Record):
    """What a model knows: the names, sorted, and the ids of the pairs that training shows, sorted."""

    states: tuple[str, ...]
    objects: tuple[str, ...]
    seen: tuple[int, ...]

    @property
    def pair_count(self) -> int:
        return len(self.states) * len(self.objects)

    def names(self, pair: int) -> tuple[str, str]:
        state, object_ = divmod(pair, len(self.objects))
        return self.states[state], self.objects[object_]

    def ids(self, names: list[tuple[str, str]]) -> list[int | None]:
        """The id of each (state, object), or None where either word is unknown."""
        states = {name: index for index, name in enumerate(self.states)}
        objects = {name: index for index, name in enumerate(self.objects)}
        return [
            states[state] * len(objects) + objects[object_]
            if state in states and object_ in objects
            else None
            for state, object_ in names
        ]
