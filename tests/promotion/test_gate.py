import numpy as np
import pytest

from scen.promotion.gate import Tally, rule_on_photos


def share_refused(photos, only_candidate, only_current):
    shares = [only_candidate, only_current, 1 - only_candidate - only_current]
    draws = np.random.default_rng(0).multinomial(photos, shares, 2000).tolist()
    tallies = [Tally(photos=photos, only_candidate=won, only_current=lost) for won, lost, _ in draws]
    return np.mean([not rule_on_photos(tally, "old").passes for tally in tallies])


@pytest.mark.parametrize("photos", [200, 600, 5000])
def test_an_equally_good_model_is_refused_once_in_forty_times(photos):
    assert share_refused(photos, 0.08, 0.08) == pytest.approx(0.025, abs=0.012)


def test_a_loss_of_six_points_on_600_photos_is_caught():
    assert share_refused(600, 0.05, 0.11) > 0.9


def test_a_handful_of_photos_is_no_comparison():
    ruling = rule_on_photos(Tally(photos=5, both=5), "old")
    assert not ruling.passes and "too few photos" in ruling.why
