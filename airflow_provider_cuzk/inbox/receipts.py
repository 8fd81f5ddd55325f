"""What has become of each file in the inbox. The files themselves are never touched."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.files import atomic_write


class Receipt(BaseModel):
    version: Literal[1] = 1
    name_hex: str
    """A file's name need not be text."""
    stamp: str
    changed_at: float
    state: Literal["submitted", "proved", "failed", "refused"]
    run: Run | None = None
    keys: str | None = None
    """The host's `keys_fingerprint` when the proof was last known to be of its keys."""

    @property
    def name(self) -> str:
        return os.fsdecode(bytes.fromhex(self.name_hex))


class Receipts:
    """A lost one costs nothing: a file's run is found again by its id."""

    def __init__(self, store: Store, directory: Path) -> None:
        self._store, self._directory = store, directory
        directory.mkdir(parents=True, exist_ok=True)
        store.pull_all(directory, ".json")

    def __iter__(self) -> Iterator[Receipt]:
        return filter(None, map(_read, sorted(self._directory.glob("*.json"))))

    def get(self, name: str) -> Receipt | None:
        return _read(self._path(name))

    def put(self, receipt: Receipt) -> None:
        atomic_write(self._path(receipt.name), receipt.model_dump_json())
        self._store.push(self._path(receipt.name))

    def remove(self, receipt: Receipt) -> None:
        self._store.remove(self._path(receipt.name))

    def _path(self, name: str) -> Path:
        return self._directory / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}.json"


def _read(path: Path) -> Receipt | None:
    with suppress(FileNotFoundError, ValidationError):
        return Receipt.model_validate_json(path.read_bytes())
    return None
