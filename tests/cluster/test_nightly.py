import shutil

import pytest
from PIL import Image

from tests import tiny
from tests.cluster.stack import eventually

pytestmark = pytest.mark.cluster

STORE = "s3://scen/nightly-store"


def fire(cluster):
    id = cluster.fire("train", "nightly-photos")
    assert cluster.ending(id)["name"] == "Completed", cluster.logs(id)
    assert cluster.run(id)["name"] == "train s3://scen/photos"
    return cluster.jobs(id)


def kinds(jobs):
    return [job["parameters"]["job"]["kind"] for job in jobs]


def extracted(cluster, job):
    (line,) = eventually(lambda: [line for line in cluster.logs(job["id"]) if line.startswith("Extracted")])
    return int(line.split()[-2])


def forget(cluster, relay):
    shutil.rmtree(cluster.folder / "caches")
    relay.fetched.clear()


def fetched(relay, prefix):
    return sorted(key.removeprefix(prefix) for key in relay.fetched if key.startswith(prefix))


def test_the_schedule_trains_from_s3_and_then_does_only_what_is_new(cluster, relay, inputs, tmp_path):
    photos = tiny.draw(tmp_path / "photos", each=9)
    said = cluster.set_up(
        SCEN_STORE=STORE,
        SCEN_NIGHTLY_DATASET=cluster.upload(photos, "photos"),
        SCEN_NIGHTLY_CONFIG=inputs.config,
        SCEN_NIGHTLY_CRON="0 0 29 2 *",
    )
    assert said.count("Scheduled: train s3://scen/") == 3  # Those from before the restart stay.
    elsewhere = {"SCEN_STORE": STORE, "SCEN_CACHE": str(tmp_path / "cache")}

    forget(cluster, relay)
    jobs = fire(cluster)
    assert kinds(jobs) == ["extract", "train"]
    assert fetched(relay, "photos/") == sorted(path.name for path in photos.iterdir())
    assert extracted(cluster, jobs[0]) == 108
    (first,) = cluster.query("SELECT * FROM runs", **elsewhere)
    assert (first["dataset"], first["epochs"], jobs[1]["name"]) == ("photos", 3, f"train {first['run_id']}")
    assert 0 < first["val_auc"] <= 100
    (old_shard,) = set(fetched(relay, "nightly-store/images/data/"))

    forget(cluster, relay)
    assert fire(cluster) == []
    assert fetched(relay, "photos/") == fetched(relay, "nightly-store/images/data/") == []
    assert cluster.query("SELECT * FROM runs", **elsewhere) == [first]

    forget(cluster, relay)
    (more := tmp_path / "more").mkdir()
    Image.new("RGB", (32, 32), "red").save(more / "new.png")
    (more / "labels.csv").write_text((photos / "labels.csv").read_text() + "new.png,red,block,val\n")
    cluster.upload(more, "photos")
    jobs = fire(cluster)
    assert kinds(jobs) == ["extract", "train", "gate"]
    assert fetched(relay, "photos/") == ["labels.csv", "new.png"]
    assert old_shard not in fetched(relay, "nightly-store/images/data/")
    assert extracted(cluster, jobs[0]) == 1
    scored = cluster.query(
        "SELECT run_id, images FROM metrics WHERE split = 'val' AND world = 'closed' AND topk = 1 "
        f"AND fingerprint != '{first['fingerprint']}'",
        **elsewhere,
    )
    new = jobs[1]["name"].removeprefix("train ")
    assert {row["run_id"]: row["images"] for row in scored} == {new: 35}
