"""The sizes that a method's networks are built for. A run stores them, and reading them needs no torch."""

from scen.records import Record


class Shape(Record):
    features: int  # F: the width of an image's features.
    output: int  # T: the last T of them are the backbone's own output.
    has_text: bool  # Whether text can be embedded in the space of that output.
