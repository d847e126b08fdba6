"""What calibration leaves in a run's manifest. Reading it needs no torch."""

from scen.records import Record


class Calibration(Record):
    bias: float
    temperature: float


class CoveragePoint(Record):
    """Answers of at least this probability are right this often, and are this share of all answers."""

    probability: float
    precision: float
    coverage: float
