import logging

import pytest
import torch

from scen.calibration.cautions import cautions
from scen.calibration.choices import calibrate
from scen.methods.data import Examples
from scen.results.reports.report import render_report
from tests import tiny
from tests.problems import problem, train


def cautions_with(val_pairs, shuffled=False):
    data = problem(noise=0.1)
    rows = torch.cat([(data.val.pairs == pair).nonzero()[:, 0] for pair in val_pairs])
    features = torch.randn(len(rows), 10) if shuffled else data.val.features[rows]
    data = data._replace(
        val=Examples(features, data.val.pairs[rows]), val_pairs=tuple(sorted(set(val_pairs)))
    )
    return " ".join(cautions(calibrate(train(data=data, **{"train.min_steps": 10}).best.method, data), data))


def test_a_sound_run_has_none():
    assert cautions_with([*range(9)] * 2) == ""


@pytest.mark.parametrize(
    ("pairs", "shuffled", "message"),
    [
        ([*range(9)] * 2, True, "Validation is at chance"),
        ([*range(9)], False, "unseen pairs number 3, and their images 24"),
        ([1, 2, 3, 5, 0, 0, 0, 0], False, "unseen pairs number 1, and their images 32"),
        ([1, 2, 3, 5], False, "no image of unseen pairs"),
    ],
)
def test_figures_that_mean_little_are_named(pairs, shuffled, message):
    assert message in cautions_with(pairs, shuffled)


def test_a_reused_run_and_its_report_repeat_them(store, photos, quick, caplog):
    assert "their images 12" in render_report(store, run_id=tiny.pipeline(store, photos, quick).run_id)
    caplog.clear()
    tiny.pipeline(store, photos, quick)
    assert any("their images 12" in r.getMessage() for r in caplog.records if r.levelno == logging.WARNING)
