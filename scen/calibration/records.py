"""What calibration leaves in a run's manifest. Reading it needs no torch."""

from scen.records import Record


class Calibration(Record):
    bias: float
    temperature: float
