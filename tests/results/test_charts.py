from hypothesis import given
from hypothesis import strategies as st

from scen.results.reports.charts import Series, Tick, chart


def test_points_and_ticks_share_one_scale_with_y_upwards():
    drawn = chart([Series("a", [(1, 12), (2, None), (3, 20)]), Series("undefined", [(1, None)])])
    assert drawn.series == [Series("a", [(0, 100), (100, 0)])]
    assert drawn.x_ticks == [Tick("1", 0), Tick("2", 50), Tick("3", 100)]
    assert drawn.y_ticks == [Tick("12", 100), Tick("14", 75), Tick("16", 50), Tick("18", 25), Tick("20", 0)]


def test_undefined_points_make_no_chart():
    assert chart([Series("a", [(0, None), (1, float("nan"))])]) is None


@given(st.lists(st.tuples(st.integers(0, 1000), st.floats(-1e6, 1e6, width=32)), min_size=1), st.booleans())
def test_every_point_lies_in_the_frame(points, from_zero):
    drawn = chart([Series("a", points)], from_zero=from_zero)
    assert all(0 <= percent <= 100 for point in drawn.series[0].points for percent in point)
    assert 2 <= len(drawn.y_ticks) <= 8
