"""Undoes what happens to a file on its way: gzip, and text encodings other than UTF-8."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.jobs.inputs.reading import MAX_INPUT_BYTES
from airflow_provider_cuzk.utils.units import KiB, MiB, format_size

GZIP_MAGIC = b"\x1f\x8b\x08"

MAX_RATIO = 500
"""The most that gzip data may grow by.

Only runs of one byte pack this well, so it stops most bombs long before the limit on size.
"""

_USUAL_RATIO = 6
"""The growth up to which gzip data is unpacked without a check beforehand.

Proofs pack less well than this, and so much memory is reserved even for a file that is bad.
"""


class _Watched:
    """A file that refuses to be read in too many small pieces.

    `gzip` crawls through padding and empty members, and yields nothing meanwhile.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._reads, self.seek = file, 0, file.seek

    def read(self, size: int) -> bytes:
        self._reads += 1
        if self._reads > 100_000 + self._file.tell() // KiB:
            raise BadInputError("the gzip data is mostly padding or empty members")
        return self._file.read(size)


def gunzipped_pieces(packed: BinaryIO) -> Iterator[bytes]:
    """Unpacks gzip a little at a time, and refuses it as soon as it breaks a limit."""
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
                yield piece
    except EOFError:
        raise BadInputError("the gzip data is truncated", "Copy the whole file again.") from None
    except (OSError, zlib.error) as error:
        raise BadInputError(f"the gzip data is damaged: {error}") from None


def gunzip(data: bytes) -> bytes:
    """Unpacks in one pass. Data that grows unusually is checked first, so a bomb takes no room."""
    pieces, unpacked = gunzipped_pieces(io.BytesIO(data)), io.BytesIO()
    for piece in pieces:
        unpacked.write(piece)
        if unpacked.tell() > _USUAL_RATIO * len(data) + MiB:
            size = unpacked.tell() + sum(map(len, pieces))
            unpacked.close()
            with gzip.open(io.BytesIO(data)) as stream:
                return stream.read(size)
    return unpacked.getvalue()


def to_text(data: bytes) -> str:
    """Decodes JSON's encodings. A byte that belongs to none is left for the parser to refuse."""
    return data.decode(json.detect_encoding(data), errors="replace")
