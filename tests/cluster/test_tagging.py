import io
import json
import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cluster.restart import RARELY
from tests.cluster.stack import eventually
from tests.datasets.builders import picture

pytestmark = pytest.mark.cluster


def add_photos(cluster, numbers):
    keys = [f"inbox/{number:04}.png" for number in numbers]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: cluster.s3.put_object(Bucket="scen", Key=key, Body=picture(key)), keys))
    return keys


def read_photos(relay):
    return sorted(key for key in relay.fetched if key.startswith("inbox/"))


def kill_a_worker_in_its_second_shard(cluster, relay, id):
    """The relay holds up both jobs, so each has a worker of its own and has answered one shard."""

    def ready():
        answered = sum("/answers/" in key for key in cluster.files("store/tags/"))
        return relay.held <= set(relay.fetched) and answered == 2

    eventually(lambda: ready() or cluster.run(id)["state_type"] == "FAILED")
    pids = [int(job["infrastructure_pid"].rpartition(":")[2]) for job in cluster.jobs(id)]
    first, second = map(os.getpgid, pids)
    assert first != second
    os.killpg(first, signal.SIGKILL)
    relay.held = set()


def assert_each_once(cluster, id, keys):
    """As Athena sees the table: every file under its prefix."""
    assert cluster.ending(id)["name"] == "Completed", cluster.logs(id)
    files = (cluster.s3.get_object(Bucket="scen", Key=key) for key in cluster.files("store/results/tags/"))
    tags = pa.concat_tables(pq.read_table(io.BytesIO(file["Body"].read())) for file in files)
    assert sorted(zip(tags["image"].to_pylist(), tags["rank"].to_pylist(), strict=True)) == [
        (f"s3://scen/{key}", rank) for key in keys for rank in (1, 2, 3)
    ]


def test_a_schedule_tags_each_photo_once_despite_a_lost_worker_and_then_only_new_ones(cluster, relay, early):
    run_id, keys = early.json()["runs"][0], add_photos(cluster, range(2000))
    said = cluster.set_up(
        SCEN_TAG_IMAGES="s3://scen/inbox", SCEN_TAG_RUN=run_id, SCEN_TAG_PRECISION="0.8", SCEN_TAG_CRON=RARELY
    )
    assert "Scheduled: tag s3://scen/inbox" in said

    relay.held = {keys[767], keys[1023]}  # The last of each job's second shard.
    id = cluster.fire("tag", "nightly-inbox")
    kill_a_worker_in_its_second_shard(cluster, relay, id)
    assert_each_once(cluster, id, keys)
    assert sorted(job["state_name"] for job in cluster.jobs(id)) == ["Completed", "Completed", "Crashed"]
    assert {job["work_pool_name"] for job in cluster.jobs(id)} == {"gpu"}
    twice = Counter(read_photos(relay)) - Counter(keys)
    assert 0 < twice.total() < 512  # The shard that was lost, and what was read ahead of it.
    assert not twice.keys() & keys[:512]

    relay.fetched.clear()
    more = add_photos(cluster, range(2000, 2100))
    assert_each_once(cluster, cluster.fire("tag", "nightly-inbox"), keys + more)
    assert read_photos(relay) == more
    rows = cluster.query("SELECT new, unchanged, options FROM taggings ORDER BY started_at")
    assert [(row["new"], row["unchanged"]) for row in rows] == [(2000, 0), (100, 2000)]
    assert json.loads(rows[0]["options"])["precision"] == 0.8

    relay.fetched.clear()
    again = cluster.scen("tag", run_id, "s3://scen/inbox", "--precision", "80%", "--submit")
    counts = {"images": 2100, "new": 0, "unchanged": 2100, "unreadable": 0, "accepted": ANY}
    assert again.json() == {"run_id": run_id, **counts}
    assert (cluster.jobs(again.flow_run()), read_photos(relay)) == ([], [])
