"""What can be learnt of an input in constant memory, before there is room to read it."""

import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.proof_types import find_type
from airflow_provider_cuzk.jobs.inputs.content import Flags
from airflow_provider_cuzk.jobs.inputs.reading import MAX_INPUT_BYTES
from airflow_provider_cuzk.jobs.inputs.unpacking import GZIP_MAGIC, gunzipped_size

_HEAD_BYTES = 2048


def guess_kind(path: Path, flags: Flags) -> Kind | None:
    """From the flags and the file's first bytes, to rank the work."""
    if flags.get("kind"):
        return Kind.parse(str(flags["kind"]))
    if flags.get("randomness"):
        with suppress(BadInputError):
            posts = (Kind.WINDOW_POST, Kind.WINNING_POST)
            return find_type(flags.get("registered_proof"), posts).kind
    if os.path.isfile(path):  # noqa: PTH113 - it never raises. A pipe can be read only once.
        with suppress(OSError, BadInputError, zlib.error):
            head = _head(path)
            if head.startswith(GZIP_MAGIC):
                head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
            text = head.decode(json.detect_encoding(head), errors="ignore")
            if named := re.search(r'"kind"\s*:\s*"([^"]+)"', text):
                return Kind.parse(named[1])
    return None


def unpacked_size(path: Path) -> int:
    """The most that reading holds of it in one form. What is wrong with it, reading will say."""
    size = 0
    with suppress(OSError, BadInputError):
        if os.path.isfile(path) and path.stat().st_size <= MAX_INPUT_BYTES:  # noqa: PTH113
            size = path.stat().st_size
            if _head(path).startswith(GZIP_MAGIC):
                with path.open("rb") as file:
                    size = max(size, gunzipped_size(file))
    return size


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
