from scen.datasets.demo import draw_demo
from tests.datasets.builders import staged


def test_the_demo_is_a_clean_dataset_that_is_the_same_each_time(tmp_path, store):
    draw_demo(tmp_path / "demo")
    dataset = staged(tmp_path / "demo", store)
    assert (len(dataset.vocabulary.states), len(dataset.vocabulary.objects), dataset.notes) == (7, 7, ())
    counts = [tuple(split.model_dump().values()) for split in dataset.splits.values()]
    assert counts == [(350, 35, 0), (175, 35, 7), (175, 35, 7)]
    draw_demo(tmp_path / "demo")
    assert staged(tmp_path / "demo", store) == dataset
