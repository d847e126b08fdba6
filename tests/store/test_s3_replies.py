"""What real stores answer, played by a stand-in on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from scen.errors import ScenError, StorageUnavailableError
from scen.store.opening import open_parent
from scen.store.s3 import S3Prefix


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, *length = self.server.reply(self)
        self.send_response(status)
        self.send_header("Content-Length", str(length[0] if length else len(body)))
        self.send_header("ETag", '"tag"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body.encode())

    do_GET = do_HEAD = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def s3(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    return server


def refusal(status, code, message="The server's own words."):
    return status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"


def scoped_to_photos(request):
    """Rights to photos/*, in which only a.jpg may be read. A missing key is Forbidden too."""
    url = urlsplit(request.path)
    prefix = parse_qs(url.query).get("prefix", [""])[0]
    if prefix.startswith("photos/"):
        keys = [key for key in ("photos/a.jpg", "photos/locked.jpg") if key.startswith(prefix)]
        items = "".join(f"<Contents><Key>{key}</Key><Size>5</Size><ETag>t</ETag></Contents>" for key in keys)
        return 200, f"<ListBucketResult>{items}</ListBucketResult>"
    return (200, "image") if url.path == "/bucket/photos/a.jpg" else refusal(403, "AccessDenied")


def test_rights_to_a_prefix_are_enough(s3):
    s3.reply = scoped_to_photos
    parent, key = open_parent("s3://bucket/photos")
    assert parent.stat(key) is None
    photos = S3Prefix("s3://bucket/photos")
    assert (photos.stat("a.jpg").size, photos.stat("b.jpg")) == (5, None)
    with pytest.raises(FileNotFoundError):
        photos.read("b.jpg")


@pytest.mark.parametrize("key", ["photos/locked.jpg", "private"])
@pytest.mark.parametrize("call", [S3Prefix.stat, S3Prefix.read])
def test_a_forbidden_file_is_not_taken_for_a_missing_one(s3, call, key):
    s3.reply = scoped_to_photos
    with pytest.raises(ScenError, match="their rights to this bucket"):
        call(S3Prefix("s3://bucket"), key)


@pytest.mark.parametrize(
    ("status", "code"),
    [(400, "RequestTimeout"), (429, "TooManyRequests"), (409, "OperationAborted"), (503, "SlowDown")],
)
def test_a_busy_store_may_be_tried_again(s3, status, code):
    s3.reply = lambda _: refusal(status, code)
    with pytest.raises(StorageUnavailableError, match=f"{code}: The server's own words"):
        S3Prefix("s3://bucket").write("a", b"data")


def test_a_download_that_keeps_breaking_may_be_tried_again(s3, tmp_path):
    s3.reply = lambda _: (200, "half", 8)
    with pytest.raises(StorageUnavailableError, match="Cannot reach s3://bucket/a"):
        S3Prefix("s3://bucket").download("a", tmp_path / "a")


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (refusal(403, "InvalidObjectState"), "own words.*Restore it"),
        (refusal(403, "RequestTimeTooSkewed"), "own words.*clock"),
        (refusal(400, "ExpiredToken"), "own words.*Renew"),
        (refusal(400, "XAmzContentSHA256Mismatch"), "AWS_REQUEST_CHECKSUM_CALCULATION=when_required"),
        (refusal(501, "NotImplemented"), "AWS_REQUEST_CHECKSUM_CALCULATION"),
        (refusal(400, "InvalidArgument", "Unsupported header 'x-amz-checksum-crc32'"), "when_required"),
    ],
)
def test_a_refusal_keeps_the_servers_words_and_gets_its_own_remedy(s3, reply, remedy):
    s3.reply = lambda _: reply
    with pytest.raises(ScenError, match=remedy) as error:
        S3Prefix("s3://bucket").read("a")
    assert type(error.value) is ScenError
    assert "Check your AWS credentials" not in str(error.value)


def test_a_refusal_of_head_is_explained_although_it_has_no_text(s3):
    s3.reply = lambda _: refusal(403, "RequestTimeTooSkewed")
    with pytest.raises(ScenError, match="clock"):
        S3Prefix("s3://bucket").stat("a")


def test_the_remedy_for_checksums_works(s3, monkeypatch):
    s3.reply = lambda request: (
        refusal(501, "NotImplemented") if "checksum" in str(request.headers) else (200, "")
    )
    with pytest.raises(ScenError, match="AWS_REQUEST_CHECKSUM_CALCULATION=when_required"):
        S3Prefix("s3://bucket").write("a", b"data")
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    S3Prefix("s3://bucket").write("a", b"data")


def test_without_credentials_a_public_file_is_read_and_another_asks_for_them(s3, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    s3.reply = scoped_to_photos
    assert S3Prefix("s3://bucket/photos").read("a.jpg") == b"image"
    with pytest.raises(ScenError, match=r"not public.*Set AWS_ACCESS_KEY_ID"):
        S3Prefix("s3://bucket").read("private")
