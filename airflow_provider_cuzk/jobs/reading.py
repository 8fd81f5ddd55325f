"""A user's file as bytes, up to a limit."""

import io
import os
from pathlib import Path

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.settings import local_path
from airflow_provider_cuzk.units import GiB, MiB, format_size

MAX_INPUT_BYTES = 2 * GiB
"""Of a file, and of what it unpacks to."""


def input_path(location: str | Path) -> Path:
    try:
        return local_path(str(location))
    except ValueError as error:
        raise BadInputError(f"the input cannot be read: {error}") from None


def read_bytes(path: Path, limit: int) -> bytes:
    data = io.BytesIO()
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # Zero for a pipe.
            # Not `read(limit)`, which would allocate that much first.
            while max(size, data.tell()) <= limit and (piece := file.read(MiB)):
                data.write(piece)
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}") from None
    if max(size, data.tell()) > limit:
        raise BadInputError(f"{path} is larger than {format_size(limit)}")
    return data.getvalue()
