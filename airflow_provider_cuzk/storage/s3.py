"""The few calls that we make to an S3-compatible server, and what its failures mean."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import urlsplit

from airflow_provider_cuzk.errors import ConfigurationError, StoreError, StoreOutageError
from airflow_provider_cuzk.utils.proxies import is_local
from airflow_provider_cuzk.utils.units import MiB

if TYPE_CHECKING:
    from botocore.response import StreamingBody
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import ListObjectsV2OutputTypeDef

_WRITTEN = "cuzk-written-ns"
"""In an object's metadata. The server's own time is that of the upload, in whole seconds."""

_ABSENT = ("404", "NoSuchKey", "NotFound")
_PASSING = (
    *("RequestTimeout", "BadDigest", "IncompleteBody", "XAmzContentSHA256Mismatch"),
    *("ExpiredToken", "RequestTimeTooSkewed", "QuotaExceeded", "OperationAborted"),
)


@dataclass(frozen=True)
class Access:
    connection: str
    key: str
    secret: str = field(repr=False)
    token: str | None = field(default=None, repr=False)
    endpoint: str | None = None
    region: str = "us-east-1"
    verify: bool | str = True
    names_role: bool = False


@dataclass(frozen=True)
class Listed:
    key: str
    bytes: int
    uploaded_at: float
    age_seconds: float
    """Both are by the server's clock."""


@dataclass(frozen=True)
class Download:
    bytes: int
    written_ns: int
    body: "StreamingBody"

    def copy_to(self, file: BinaryIO) -> None:
        for piece in self.body.iter_chunks(MiB):
            file.write(piece)


class Server:
    """Contacts nothing until it is used. A `fail_fast` one gives up within seconds."""

    def __init__(self, access: Callable[[], Access], *, fail_fast: bool = False) -> None:
        self._access, self._fail_fast = access, fail_fast
        self._lock = threading.Lock()
        self._session: tuple[S3Client, Access] | None = None

    def written_ns(self, bucket: str, key: str) -> int | None:
        """None if there is no such object."""
        with self._calling("read", bucket, key) as client:
            try:
                return _written_ns(client.head_object(Bucket=bucket, Key=key)["Metadata"])
            except client.exceptions.ClientError as error:
                if error.response["Error"]["Code"] in _ABSENT:
                    return None
                if error.response["Error"]["Code"] not in ("400", "403"):
                    raise
        # The reply to a HEAD has no body, so only a GET tells an expired token from a wrong key.
        with self.get(bucket, key) as found:
            return found.written_ns if found else None

    @contextmanager
    def get(self, bucket: str, key: str) -> Iterator[Download | None]:
        with self._calling("read", bucket, key) as client:
            try:
                reply = client.get_object(Bucket=bucket, Key=key)
            except client.exceptions.ClientError as error:
                code = error.response["Error"]["Code"]
                # Some policies answer for a missing key as for a forbidden one. A listing tells.
                is_hidden = code == "AccessDenied" and _is_unlisted(client, bucket, key)
                if code not in _ABSENT and not is_hidden:
                    raise
                reply = None
            try:
                yield reply and Download(
                    reply["ContentLength"], _written_ns(reply["Metadata"]), reply["Body"]
                )
            finally:
                if reply:
                    reply["Body"].close()

    def put(self, bucket: str, key: str, content: BinaryIO | bytes, written_ns: int) -> None:
        """In one piece, so that a killed task leaves no parts. No witness reaches S3's 5 GiB."""
        with self._calling("write", bucket, key) as client:
            metadata = {_WRITTEN: str(written_ns)}
            client.put_object(Bucket=bucket, Key=key, Body=content, Metadata=metadata)

    def delete(self, bucket: str, key: str) -> None:
        with self._calling("remove", bucket, key) as client:
            client.delete_object(Bucket=bucket, Key=key)

    def list(self, bucket: str, prefix: str) -> list[Listed]:
        with self._calling("list", bucket, prefix) as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
            return [
                Listed(each["Key"], each["Size"], uploaded_at, _sent_at(page) - uploaded_at)
                for page in pages
                for each in page.get("Contents", ())
                for uploaded_at in [each["LastModified"].timestamp()]
            ]

    @contextmanager
    def _calling(self, verb: str, bucket: str, key: str) -> Iterator["S3Client"]:
        with self._lock:
            if self._session is None:
                access = self._access()
                self._session = _connect(access, self._fail_fast), access
            client, access = self._session
        from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

        what = f"{verb} s3://{bucket}/{key}"
        check = f"Check `store`, and the Airflow connection {access.connection}."
        if access.names_role:
            check += " Its role_arn is not used, so give it keys that have access themselves."
        try:
            yield client
        except ClientError as error:
            details, reply = error.response["Error"], error.response["ResponseMetadata"]
            cause = f"the server refused to {what}: {details.get('Message') or details['Code']}"
            status = reply.get("HTTPStatusCode", 500)
            if status >= 500 or status in (408, 429):
                raise StoreOutageError(cause) from None
            self._session = None  # A process that runs for months must see new keys.
            if details["Code"] in _PASSING:
                raise StoreError(cause, check) from None
            raise ConfigurationError(cause, check) from None
        except ParamValidationError:
            raise ConfigurationError(f"s3://{bucket}/{key} is not the name of an object") from None
        except BotoCoreError as error:
            raise StoreOutageError(f"could not {what}: {error}", check) from None


def _sent_at(page: "ListObjectsV2OutputTypeDef") -> float:
    date = page["ResponseMetadata"]["HTTPHeaders"].get("date")
    return parsedate_to_datetime(date).timestamp() if date else time.time()


def _is_unlisted(client: "S3Client", bucket: str, key: str) -> bool:
    with suppress(client.exceptions.ClientError):
        listed = client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1).get("Contents", ())
        return all(each["Key"] != key for each in listed)
    return False


def _written_ns(metadata: dict[str, str]) -> int:
    """Zero for an object that someone else put there, which any file of ours then outdates."""
    text = {name.lower(): value for name, value in metadata.items()}.get(_WRITTEN, "")
    return int(text) if text.isdecimal() else 0


def _connect(access: Access, fail_fast: bool) -> "S3Client":
    try:
        import boto3
        from botocore.config import Config
    except ImportError:
        raise ConfigurationError(
            "a store in a bucket needs boto3", "Run: pip install 'airflow-provider-cuzk[s3]'"
        ) from None
    if isinstance(access.verify, str) and not Path(access.verify).exists():
        raise ConfigurationError(f"the connection {access.connection} names no {access.verify}")
    is_near = access.endpoint and is_local(urlsplit(access.endpoint).hostname or "")
    config = Config(
        proxies={} if is_near else None,
        connect_timeout=2 if fail_fast else 10,
        read_timeout=4 if fail_fast else 60,
        retries={"mode": "standard", "total_max_attempts": 2 if fail_fast else 3},
        s3={"addressing_style": "path" if access.endpoint else "auto"},
        # Many servers do not know Amazon's newer checksums. Our files have their own.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        return boto3.Session().client(
            "s3",
            aws_access_key_id=access.key,
            aws_secret_access_key=access.secret,
            aws_session_token=access.token,
            endpoint_url=access.endpoint,
            region_name=access.region,
            verify=access.verify,
            config=config,
        )
    except ValueError as error:
        raise ConfigurationError(f"the connection {access.connection}: {error}") from None
