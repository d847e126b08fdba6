import shutil
from pathlib import Path
from types import SimpleNamespace

from PIL import Image

from scen.datasets.dataset import Dataset, read_samples
from scen.runs.cases import select_cases
from scen.store.store import open_store
from tests.datasets.builders import grid, rows_of, staged, write_photos


def run_on(dataset):
    plan = SimpleNamespace(dataset=dataset.version, extractor="any")
    return SimpleNamespace(run_id="run", vocabulary=dataset.vocabulary, plan=plan, held_out=None)


def test_copies_of_training_photos_are_not_scored(tmp_path, store):
    own = staged(write_photos(tmp_path / "photos", grid(3, 4)), store)
    copies = staged(write_photos(tmp_path / "copies", grid(3, 4), ".png", side=64), store, for_scoring=True)
    cases = select_cases(store, run_on(own), copies, "test")
    held_out = {image[:-4] for image, *_, split in rows_of(store, own) if split != "train"}
    assert {image[:-4] for image in cases.samples.images} == held_out
    assert cases.excluded == own.splits["train"].images


def test_nor_are_those_of_a_run_whose_store_has_no_thumbnails(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store/format-1.tar.xz", tmp_path, filter="data")
    store = open_store(str(tmp_path / "store"))
    own = store.read(next(store.location.list("datasets/tiny/versions")).key, Dataset)
    for path in (tmp_path / "photos").glob("*.png"):
        (folder := tmp_path / "bmp" / "_".join(path.name.split("-")[:2])).mkdir(parents=True, exist_ok=True)
        Image.open(path).save(folder / f"{path.stem}.bmp")
    cases = select_cases(store, run_on(own), staged(tmp_path / "bmp", store, for_scoring=True), "test")
    trained = len(read_samples(store, own, "train").images)
    assert (cases.excluded, len(cases.samples.images)) == (trained, 72 - trained)
