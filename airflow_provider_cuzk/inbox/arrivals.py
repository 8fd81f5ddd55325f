"""The files in the inbox, each with the flags that lie beside it."""

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import JOB_OPTIONS
from airflow_provider_cuzk.jobs.inputs.parse import read_bytes
from airflow_provider_cuzk.utils.deadlines import parse_deadline
from airflow_provider_cuzk.utils.units import KiB

_FLAGS = ".flags"
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", "~")
_KEYS = ("kind", *JOB_OPTIONS)


@dataclass(frozen=True)
class Arrival:
    path: Path
    stamp: str
    """Changes with the content, and not with the owner or the mode."""
    changed_at: float

    @property
    def idle_seconds(self) -> float:
        return time.time() - self.changed_at

    def read_flags(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The flags for reading the file, and the options for submitting its job."""
        flags = self._flags()
        force = flags.pop("force", False)
        if not isinstance(force, bool):
            raise BadInputError(f"{_beside(self.path)}: force must be true or false")
        arrived = datetime.fromtimestamp(self.changed_at, UTC)
        options = {
            "force": force,
            "deadline": parse_deadline(flags.pop("deadline", None), arrived),
            "job_name": str(flags.pop("job_name", None) or self.path.name),
        }
        return flags, options

    def _flags(self) -> dict[str, Any]:
        path = _beside(self.path)
        if not os.path.isfile(path):  # noqa: PTH113 - it never raises, not even for a long name.
            return {}
        try:
            flags = json.loads(read_bytes(path, 64 * KiB))
        except (ValueError, RecursionError):
            flags = None
        if not isinstance(flags, dict):
            raise BadInputError(f"{path} is not a JSON object", 'An example: {"miner": "f01234"}')
        flags = {key.replace("-", "_"): value for key, value in flags.items()}
        if unknown := sorted(flags.keys() - set(_KEYS)):
            raise BadInputError(f"{path} has the key {unknown[0]!r}", f"Use: {', '.join(_KEYS)}.")
        return flags


def arrivals(inbox: Path) -> list[Arrival]:
    """Oldest first. Names that copying tools give to unfinished files are passed over."""
    found = []
    for path in inbox.iterdir():
        if path.name.startswith(".") or path.name.lower().endswith((_FLAGS, *_UNFINISHED)):
            continue
        with suppress(FileNotFoundError):
            if files := _with_flags(path):
                facts = [each.stat() for each in files]
                stamp = " ".join(
                    f"{each.st_ino}-{each.st_size}-{each.st_mtime_ns}" for each in facts
                )
                found.append(Arrival(path, stamp, max(each.st_ctime for each in facts)))
    return sorted(found, key=lambda each: each.changed_at)


def _with_flags(path: Path) -> list[Path]:
    present = [each for each in (path, _beside(path)) if os.path.isfile(each)]  # noqa: PTH113
    return present if path in present else []


def _beside(path: Path) -> Path:
    return path.with_name(path.name + _FLAGS)
