"""What S3's refusals mean, and what to do about each."""

import re

from boto3.exceptions import RetriesExceededError
from botocore import exceptions
from s3transfer.exceptions import S3DownloadFailedError  # type: ignore[import-untyped]

from scen.errors import ScenError, StorageUnavailableError

_INTERRUPTIONS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    RetriesExceededError,
    S3DownloadFailedError,
)
ERRORS = (exceptions.ClientError, exceptions.BotoCoreError, *_INTERRUPTIONS)

_SET_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
_NO_CHECKSUMS = (
    "If this store does not take boto3's checksums, set AWS_REQUEST_CHECKSUM_CALCULATION=when_required "
    "and AWS_RESPONSE_CHECKSUM_VALIDATION=when_required."
)
# By a pattern in the reply's code or message. The first that fits is given.
_REMEDIES = {
    "InvalidObjectState": "It is archived, as in Glacier. Restore it first.",
    "RequestTimeTooSkewed": "Set this machine's clock.",
    "ExpiredToken|TokenRefreshRequired": "Renew your AWS credentials.",
    "PermanentRedirect|AuthorizationHeaderMalformed": "Set AWS_DEFAULT_REGION to the bucket's region.",
    "SignatureDoesNotMatch": f"Check AWS_SECRET_ACCESS_KEY. {_NO_CHECKSUMS}",
    "(?i)checksum|sha256|crc32|trailer|chunked|Digest|NotImplemented|MissingContentLength": _NO_CHECKSUMS,
}
_BUSY_STATUSES = (408, 409, 429)
_BUSY_CODES = ("RequestTimeout", "SlowDown", "Throttling", "IncompleteBody")


def explain(error: Exception, uri: str, *, anonymous: bool = False) -> Exception:
    """Our error for one of `ERRORS`. Whatever may pass by itself is a `StorageUnavailableError`."""
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return _explain_reply(status, error.response["Error"], uri, anonymous)
    if isinstance(error, exceptions.PartialCredentialsError):
        return ScenError(f"The AWS credentials for {uri} are incomplete. {_SET_CREDENTIALS}")
    if isinstance(error, exceptions.FlexibleChecksumError):
        return StorageUnavailableError(f"{uri} did not match the checksum sent with it. {_NO_CHECKSUMS}")
    if isinstance(error, _INTERRUPTIONS):
        cause = getattr(error, "last_exception", error)  # Only its name: its text may quote a proxy's URL.
        setting = "AWS_CA_BUNDLE" if isinstance(cause, exceptions.SSLError) else "AWS_ENDPOINT_URL"
        return StorageUnavailableError(
            f"Cannot reach {uri} ({type(cause).__name__}). Check the network and {setting}."
        )
    return ScenError(f"Cannot use {uri}: {error}")


def _explain_reply(status: int, reply: dict[str, str], uri: str, anonymous: bool) -> Exception:
    code = reply.get("Code") or str(status)
    if code in ("NoSuchKey", "404"):
        return FileNotFoundError(uri)
    if code == "NoSuchBucket":
        bucket = uri.split("/")[2]
        return ScenError(f"There is no bucket '{bucket}'. Create it, or check its name and AWS_ENDPOINT_URL.")
    said = f"{code}: {reply.get('Message') or 'no message'}".rstrip(".")
    if code in _BUSY_CODES or status in _BUSY_STATUSES or (status >= 500 and status != 501):
        return StorageUnavailableError(f"S3 failed on {uri} ({said}). Try again later.")
    return ScenError(f"S3 refused {uri} ({said}). {_remedy(status, said, anonymous)}")


def _remedy(status: int, said: str, anonymous: bool) -> str:
    for pattern, remedy in _REMEDIES.items():
        if re.search(pattern, said):
            return remedy
    if status not in (401, 403):
        return "Check the URI, AWS_ENDPOINT_URL and AWS_DEFAULT_REGION."
    if anonymous:
        return f"It is not public, and there are no AWS credentials. {_SET_CREDENTIALS}"
    return "Check your AWS credentials and their rights to this bucket."
