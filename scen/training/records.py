"""What training leaves behind besides weights. Reading it needs no torch."""

from pydantic import AliasChoices, Field

from scen.records import Record


class Epoch(Record):
    epoch: int  # From 1.
    seconds: float
    losses: dict[str, float]
    val_auc: float | None  # None if validation lacks seen or unseen images.
    # What the best epoch maximises: val_auc, or else accuracy. The second name is format 1's.
    val_score: float = Field(validation_alias=AliasChoices("val_score", "merit"))
