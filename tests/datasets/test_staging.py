import hashlib
import shutil
from contextlib import suppress
from itertools import count

import pytest

from scen.datasets import assembly
from scen.datasets.dataset import open_dataset, read_samples
from scen.datasets.source import Source
from scen.datasets.staging import check_source, dataset_name
from scen.errors import DamagedFileError, ScenError
from scen.store.folder import Folder
from scen.store.opening import open_location
from scen.store.s3 import S3Prefix
from scen.store.shards import image_shards
from scen.store.store import open_store
from tests.datasets.builders import ROWS, grid, picture, rows_of, staged, write, write_dataset, write_table


def test_a_table_and_its_images_become_a_version_in_the_store(fruit, store):
    dataset = staged(fruit, store)
    shutil.rmtree(fruit)
    assert open_dataset(store, dataset.version) == dataset
    assert (dataset.version.name, dataset.imported) == ("fruit", False)
    assert dataset.vocabulary.model_dump() == {
        "states": ("green", "red"),
        "objects": ("apple", "pear", "plum"),
        "seen": (1, 3, 5),
    }
    assert dataset.pairs == {"val": (0, 3), "test": (1, 4)}
    assert dataset.splits["val"].model_dump() == {"images": 2, "seen_pairs": 1, "unseen_pairs": 1}
    assert rows_of(store, dataset) == ROWS
    train = read_samples(store, dataset, "train")
    assert train.contents == sorted(hashlib.sha256(picture(image)).hexdigest() for image in train.images)
    stored = dict(image_shards(store).read(train.contents))
    assert [stored[content] for content in train.contents] == [picture(image) for image in train.images]


def test_the_fingerprint_ignores_location_and_row_order(fruit, store, tmp_path):
    moved = write_dataset(tmp_path / "moved", ROWS[::-1])
    assert staged(moved / "labels.csv", store).version.fingerprint == staged(fruit, store).version.fingerprint


def test_the_fingerprint_covers_bytes_labels_splits_and_allowed_pairs(fruit, store, tmp_path):
    versions = [staged(fruit, store)]
    versions.append(staged(fruit, store, allowed_pairs=write(tmp_path / "pairs.txt", b"green plum")))
    assert versions[-1].allowed == (1, 2, 3, 5)
    for row in (("g.png", "green", "plum", "test"), ("g.png", "red", "pear", "val")):
        write_table(fruit / "labels.csv", [*ROWS[:-1], row])
        versions.append(staged(fruit, store))
    write(fruit / "a.png", picture("retouched"))
    versions.append(staged(fruit, store))
    assert len({dataset.version for dataset in versions}) == 5


def test_restaging_reads_only_what_changed(fruit, store, reads):
    first = staged(fruit, store)
    reads.clear()
    assert (staged(fruit, store), reads) == (first, [])
    write_dataset(fruit, [*ROWS, ("new.png", "red", "plum", "train")])
    assert staged(fruit, store).splits["train"].images == 4
    assert reads == ["labels.csv", "new.png"]


@pytest.mark.parametrize("harm", ["lost", "cut", "changed"])
def test_restaging_makes_again_any_file_that_is_lost_or_damaged(tmp_path, harm):
    data = write_dataset(tmp_path / "data", grid(3, 4))
    clean = open_store(str(tmp_path / "clean"))
    expected = staged(data, clean)
    rows = rows_of(clean, expected)
    contents = [
        content for split in expected.splits for content in read_samples(clean, expected, split).contents
    ]
    for number, (key, size, _) in enumerate(clean.location.list()):
        store = open_store(str(shutil.copytree(clean.uri, tmp_path / str(number))))
        store.location.write(key, b"x" * (size // 2 if harm == "cut" else size))
        if harm == "lost":
            store.location.delete(key)
        with suppress(DamagedFileError):  # A change that keeps a shard's size shows only when it is read.
            list(image_shards(store).read(contents))
        assert staged(data, store) == expected
        assert rows_of(store, open_dataset(store, expected.version)) == rows
        assert len(list(image_shards(store).read(contents))) == len(rows)
        # What only a later version needs is made again by then.
        assert set(rows) < set(
            rows_of(store, staged(write_dataset(tmp_path / "more", grid(3, 5)), store, name="data"))
        )


def test_a_crash_at_any_write_changes_no_result(tmp_path, monkeypatch):
    data = write_dataset(tmp_path / "data", grid(3, 4))
    expected = staged(data, open_store(str(tmp_path / "clean")))
    write_file = Folder.write
    for allowed in count():
        store, writes = open_store(str(tmp_path / f"store{allowed}")), count()

        def crashing(self, key, data, writes=writes, allowed=allowed):
            if next(writes) == allowed:
                raise KeyboardInterrupt
            write_file(self, key, data)

        monkeypatch.setattr(Folder, "write", crashing)
        try:
            staged(data, store)
            break
        except KeyboardInterrupt:
            assert staged(data, store) == expected
    assert allowed == 10


def test_the_store_may_lie_inside_the_dataset(fruit, monkeypatch):
    monkeypatch.chdir(fruit)
    store = open_store("scen-store")
    first = staged(".", store)
    assert staged(".", store) == first
    assert len(list(store.location.list("datasets/fruit/receipts"))) == 1


def test_s3_gives_the_same_dataset_and_restages_with_an_empty_cache(fruit, store, bucket, monkeypatch):
    for path in fruit.iterdir():
        open_location(f"{bucket}/fruit").write(path.name, path.read_bytes())
    dataset = staged(f"{bucket}/fruit/", open_store(f"{bucket}/store"))
    assert dataset == staged(fruit, store)

    keys, read = [], S3Prefix.read
    monkeypatch.setattr(S3Prefix, "read", lambda self, key: keys.append(key) or read(self, key))
    monkeypatch.setenv("SCEN_CACHE", str(fruit / "cache"))
    assert staged(f"{bucket}/fruit/labels.csv", open_store(f"{bucket}/store")) == dataset
    assert staged(fruit / "labels.csv", open_store(f"{bucket}/store"), images=f"{bucket}/fruit") == dataset
    assert not [key for key in keys if key.endswith(".png")]
    with pytest.raises(ScenError, match="There is nothing at s3://"):
        check_source(Source(uri=f"{bucket}/fru"))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"uri": "/data/My photos.tar.gz"}, "My-photos"),
        ({"uri": "s3://bucket/shoes/Labels.CSV"}, "shoes"),
        ({"uri": "s3://bucket"}, "bucket"),
        ({"uri": "/data/spring.v2.xlsx"}, "spring.v2"),
        ({"uri": "/data", "name": "../../靴/x"}, "靴-x"),
    ],
)
def test_a_name_is_one_safe_part_of_a_key(options, name):
    assert dataset_name(Source(**options)) == name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"uri": "typo"}, "There is nothing at .*typo"),
        ({"uri": "a.png"}, "Cannot use the file a.png"),
        ({"images": "typo"}, "There is nothing at .*typo. Give --images"),
        ({"features": "typo.npz"}, "There is no file .*typo.npz"),
        ({"features": "a.png"}, "Give a .t7, .npz or .parquet file"),
        ({"allowed_pairs": "typo.txt"}, "There is no file .*typo.txt"),
        ({"columns": {"colour": "x"}}, "There is no column 'colour'"),
        ({"uri": "labels.csv", "split_name": "x"}, "has no named splits"),
        ({"name": ".."}, "cannot name a dataset"),
    ],
)
def test_every_path_and_option_is_checked_first(fruit, monkeypatch, options, message):
    monkeypatch.chdir(fruit)
    with pytest.raises(ScenError, match=message):
        check_source(Source(**{"uri": "."} | options))


def test_what_the_labels_show_is_refused_before_any_image_is_read(fruit, store, reads, monkeypatch):
    with pytest.raises(ScenError, match="no state 'blue'"):
        staged(fruit, store, allowed_pairs=write(fruit / "pairs.txt", b"blue plum"))
    monkeypatch.setattr(assembly, "MAX_WORDS", 2)
    with pytest.raises(ScenError, match="has 2 states and 3 objects"):
        staged(fruit, store)
    assert not [name for name in reads if name.endswith(".png")]
