"""What calibration leaves in a run's manifest. Reading it needs no torch."""

import math

from scen.records import Record


class Calibration(Record):
    bias: float
    temperature: float
    unseen_share: float = 0.5  # Of the images that the bias expects. Validation weighs both kinds alike.

    def expecting(self, share: float) -> Calibration:
        """By Bayes' rule, other odds of an unseen pair only move the bias."""
        bias = self.bias + self.temperature * (_log_odds(share) - _log_odds(self.unseen_share))
        return Calibration(bias=bias, temperature=self.temperature, unseen_share=share)


class CoveragePoint(Record):
    """Answers of at least this probability are right this often, and are this share of all answers."""

    probability: float
    precision: float
    coverage: float


def _log_odds(share: float) -> float:
    return math.log(max(share, 1e-30) / max(1 - share, 1e-30))
