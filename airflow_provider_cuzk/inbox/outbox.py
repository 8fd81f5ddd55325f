"""The outbox: for each input, its proof and result, or the reason why there are none."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.jobs.records import Result
from airflow_provider_cuzk.utils.files import atomic_write

_PROOF, _RESULT, _ERROR = ".proof", ".result.json", ".error.json"
_LONGEST_STEM = 255 - len(_RESULT)


class Outbox:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def deliver(self, name: str, proof: bytes, result: bytes) -> None:
        """The proof comes last, so whoever waits for it finds all in order."""
        atomic_write(self._path(name, _RESULT), result)
        self._path(name, _ERROR).unlink(missing_ok=True)
        atomic_write(self._path(name, _PROOF), proof)

    def delivered_job(self, name: str) -> str | None:
        """The id of the job whose result lies under this name, if it is still there."""
        with suppress(FileNotFoundError, ValidationError):
            return Result.model_validate_json(self._path(name, _RESULT).read_bytes()).job_id
        return None

    def refuse(self, name: str, error: CuzkError) -> None:
        self.withdraw(name)
        atomic_write(self._path(name, _ERROR), json.dumps(error.to_data(), indent=1) + "\n")

    def withdraw(self, name: str) -> None:
        """What an earlier file of that name led to must not pass for this one's."""
        for suffix in _PROOF, _RESULT, _ERROR:
            self._path(name, suffix).unlink(missing_ok=True)

    def _path(self, name: str, suffix: str) -> Path:
        stem = os.fsencode(name)
        if len(stem) > _LONGEST_STEM:
            stem = stem[:200] + b"-" + hashlib.sha256(stem).hexdigest()[:16].encode()
        return self._directory / (os.fsdecode(stem) + suffix)
