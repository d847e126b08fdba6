"""A location in S3 or a compatible server. Credentials and endpoint come from boto3's usual settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import ClientError

from scen.store.location import Entry, absolute
from scen.store.s3_errors import ERRORS, explain


@cache
def _client(_settings: tuple[tuple[str, str], ...]) -> Any:
    """One client for each set of AWS settings, since making one takes a tenth of a second."""
    session = boto3.Session()
    config = Config(retries={"mode": "standard"}, max_pool_connections=64, connect_timeout=10)
    if not session.get_credentials():  # A public bucket needs none.
        config = config.merge(Config(signature_version=UNSIGNED))
    return session.client("s3", config=config)


class S3Prefix:
    def __init__(self, uri: str) -> None:
        self.uri = absolute(uri)
        self._bucket, _, prefix = self.uri.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        try:
            self._s3 = _client(tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))
        except ERRORS as error:
            raise explain(error, self.uri) from None

    def read(self, key: str) -> bytes:
        with self._reading(key):
            data: bytes = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
            return data

    def download(self, key: str, target: Path) -> None:
        with self._reading(key):
            self._s3.download_file(self._bucket, self._prefix + key, str(target))

    def write(self, key: str, data: bytes) -> None:
        with self._explained(key):
            self._s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def stat(self, key: str) -> Entry | None:
        if not key:
            return None
        try:
            with self._reading(key):
                head = self._s3.head_object(Bucket=self._bucket, Key=self._prefix + key)
        except FileNotFoundError:
            return None
        return Entry(key, head["ContentLength"], head["ETag"])

    def list(self, folder: str = "") -> Iterator[Entry]:
        prefix = self._prefix + (f"{folder.strip('/')}/" if folder else "")
        with self._explained(folder):
            for page in self._s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=prefix
            ):
                for item in page.get("Contents", ()):
                    if not item["Key"].endswith("/"):  # Consoles make such markers for folders.
                        yield Entry(item["Key"].removeprefix(self._prefix), item["Size"], item["ETag"])

    def delete(self, key: str) -> None:
        with self._explained(key):
            self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        """Under a policy that is scoped to a prefix, S3 says Forbidden of a key that is merely not there."""
        with self._explained(key):
            try:
                yield
            except ClientError as error:
                # A reply to HEAD has no text, so a listing that fails too is also the better explanation.
                vague = error.response["Error"].get("Code") in ("400", "403", "AccessDenied")
                if vague and self._is_absent(self._prefix + key):
                    raise FileNotFoundError(f"{self.uri}/{key}") from None
                raise

    def _is_absent(self, name: str) -> bool:
        try:
            return self._first(name) != name
        except ClientError:  # Rights to `photos/*` do not cover `photos`, but show that it is a folder.
            return self._first(f"{name}/") is not None

    def _first(self, prefix: str) -> str | None:
        page = self._s3.list_objects_v2(Bucket=self._bucket, Prefix=prefix, MaxKeys=1)
        return next((item["Key"] for item in page.get("Contents", ())), None)

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        try:
            yield
        except ERRORS as error:
            anonymous = self._s3.meta.config.signature_version is UNSIGNED
            raise explain(error, f"{self.uri}/{key}", anonymous=anonymous) from None
