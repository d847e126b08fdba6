from scen.read_ahead import read_ahead


def test_results_come_in_order_and_reading_runs_a_bounded_way_ahead():
    started = []
    results = read_ahead(
        lambda item: started.append(item) or item, range(30), 16, room=100, size=lambda _: 25
    )
    for done, result in enumerate(results):
        assert result == done
        assert len(started) <= done + 5
    assert sorted(started) == list(range(30))
