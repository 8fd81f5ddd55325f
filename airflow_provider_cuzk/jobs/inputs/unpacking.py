"""Undoes what happens to a file on its way: gzip, and text encodings other than UTF-8."""

import gzip
import io
import json
import zlib
from typing import BinaryIO

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.jobs.inputs.reading import MAX_INPUT_BYTES
from airflow_provider_cuzk.utils.units import KiB, MiB, format_size

GZIP_MAGIC = b"\x1f\x8b\x08"

MAX_RATIO = 500
"""Only runs of one byte pack this well. It stops most bombs long before the limit on size."""


class _Watched:
    """`gzip` crawls through padding and empty members, and yields nothing meanwhile."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._reads, self.seek = file, 0, file.seek

    def read(self, size: int) -> bytes:
        self._reads += 1
        if self._reads > 100_000 + self._file.tell() // KiB:
            raise BadInputError("the gzip data is mostly padding or empty members")
        return self._file.read(size)


def gunzipped_size(packed: BinaryIO) -> int:
    """Counted, since gzip's own figure is only the last member's, and modulo 4 GiB."""
    size = 0
    try:
        with gzip.open(_Watched(packed)) as stream:
            while piece := stream.read(MiB):
                size += len(piece)
                if size > MAX_INPUT_BYTES:
                    limit = format_size(MAX_INPUT_BYTES)
                    raise BadInputError(f"the gzip data unpacks to more than {limit}")
                if size > MAX_RATIO * packed.tell() + 16 * MiB:
                    raise BadInputError(
                        f"the gzip data unpacks to more than {MAX_RATIO} times its size, "
                        "which no proof does"
                    )
    except EOFError:
        raise BadInputError("the gzip data is truncated", "Copy the whole file again.") from None
    except (OSError, zlib.error) as error:
        raise BadInputError(f"the gzip data is damaged: {error}") from None
    return size


def gunzip(data: bytes) -> bytes:
    """Measures first, so that a bomb takes no memory."""
    size = gunzipped_size(io.BytesIO(data))
    with gzip.open(io.BytesIO(data)) as stream:
        return stream.read(size)


def to_utf8(data: bytes) -> bytes:
    """UTF-8 itself is left for the parsers to check."""
    encoding = json.detect_encoding(data)
    try:
        return data if encoding == "utf-8" else data.decode(encoding).encode()
    except UnicodeError:
        raise BadInputError("this is not JSON text, nor a binary that we know") from None
