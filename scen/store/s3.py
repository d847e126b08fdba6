"""A location in S3 or a compatible server. Credentials and endpoint come from boto3's usual settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from scen.errors import ScenError, StorageUnavailableError
from scen.store.location import Entry, absolute


@cache
def _client(_settings: tuple[tuple[str, str], ...]) -> Any:
    """One client for each set of AWS settings, since making one takes a tenth of a second."""
    config = Config(retries={"mode": "standard"}, max_pool_connections=64, connect_timeout=10)
    return boto3.Session().client("s3", config=config)


class S3Prefix:
    def __init__(self, uri: str) -> None:
        self.uri = absolute(uri)
        self._bucket, _, prefix = self.uri.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        with self._explained(""):
            self._s3 = _client(tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))

    def read(self, key: str) -> bytes:
        with self._explained(key):
            data: bytes = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read()
            return data

    def download(self, key: str, target: Path) -> None:
        with self._explained(key):
            self._s3.download_file(self._bucket, self._prefix + key, str(target))

    def write(self, key: str, data: bytes) -> None:
        with self._explained(key):
            self._s3.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data)

    def stat(self, key: str) -> Entry | None:
        if not key:
            return None
        try:
            with self._explained(key):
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
    def _explained(self, key: str) -> Iterator[None]:
        uri = f"{self.uri}/{key}"
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response["Error"]["Code"]
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(uri) from None
            if code == "NoSuchBucket":
                raise ScenError(
                    f"There is no bucket '{self._bucket}'. Create it, or check its name and AWS_ENDPOINT_URL."
                ) from None
            if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
                raise StorageUnavailableError(f"S3 failed on {uri} ({code}). Try again later.") from None
            raise ScenError(
                f"S3 refused {uri} ({code}). Check your AWS credentials and their rights to this bucket."
            ) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            raise ScenError(
                f"No AWS credentials for {self.uri}. "
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
            ) from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
            exceptions.FlexibleChecksumError,
        ) as error:
            raise StorageUnavailableError(
                f"Cannot reach {uri} ({type(error).__name__}). Check the network and AWS_ENDPOINT_URL."
            ) from None
        except exceptions.BotoCoreError as error:
            raise ScenError(f"Cannot use {self.uri}: {error}") from None
