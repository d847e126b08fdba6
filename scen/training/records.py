"""What training leaves behind besides weights. Reading these needs no torch."""

from scen.records import Record


class Epoch(Record):
    epoch: int  # From 1.
    seconds: float
    losses: dict[str, float]
    val_auc: float | None  # None if validation lacks seen or unseen images.
    merit: float  # What the best epoch maximises: val_auc, or else accuracy.


class Calibration(Record):
    bias: float
    temperature: float
