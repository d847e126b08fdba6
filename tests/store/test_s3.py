import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import ThreadedMotoServer

from scen.errors import ScenError, StorageUnavailableError
from scen.store.s3 import S3Prefix
from tests.support import free_port


def test_a_listing_goes_past_a_thousand_keys_and_skips_folder_markers(monkeypatch):
    # In this process the server can be filled directly, which is far quicker than a request for each key.
    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    backend.create_bucket("paged", "us-east-1")
    keys = [f"many/{number:04}" for number in range(1003)]
    for key in [*keys, "many/"]:
        backend.put_object("paged", f"prefix/{key}", b"")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    server.start()
    try:
        assert [entry.key for entry in S3Prefix("s3://paged/prefix").list("many")] == keys
    finally:
        server.stop()
        backend.reset()


def test_a_missing_bucket_is_named(bucket):
    with pytest.raises(ScenError, match=f"There is no bucket '{bucket[5:]}-typo'"):
        S3Prefix(f"{bucket}-typo").write("a", b"")


def test_credentials_in_a_uri_are_refused_and_not_repeated():
    with pytest.raises(ScenError, match="cannot hold credentials") as error:
        S3Prefix("s3://key:hunter2@bucket/prefix")
    assert "hunter2" not in str(error.value)


def test_a_server_that_does_not_answer_may_be_tried_again(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with pytest.raises(StorageUnavailableError, match="Cannot reach s3://bucket/a"):
        S3Prefix("s3://bucket").read("a")
