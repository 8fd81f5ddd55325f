"""What each host last said about itself. It is kept in the store, for the page and the pools."""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from airflow_provider_cuzk.files import publish
from airflow_provider_cuzk.resources.cards import Device
from airflow_provider_cuzk.resources.entries import State
from airflow_provider_cuzk.resources.roster import Standing

SILENT_SECONDS = 180
"""A host whose worker has said nothing for so long adds nothing to the pools."""


class HostStatus(BaseModel):
    version: Literal[1] = 1
    id: str = Field(pattern=r"^[0-9a-f]+$")
    name: str
    home: Path
    written_at: float
    budget_bytes: int
    budget: str
    """In words, with its source."""
    idle_provers_bytes: int
    ledger: State
    devices: list[tuple[Device, Standing]]
    card_faults: dict[str, str] = {}
    role: str
    pool_slots: dict[str, int]
    is_regular: bool
    """`airflow-cuzk worker` runs there and speaks often. Other hosts speak only as they work."""

    @property
    def has_gone(self) -> bool:
        return self.is_regular and time.time() - self.written_at > SILENT_SECONDS

    @property
    def can_prove(self) -> bool:
        return any(standing.takes_work for _, standing in self.devices)


def read_host_id(home: Path) -> str | None:
    with suppress(FileNotFoundError):
        return (home / "host-id").read_bytes().hex() or None
    return None


def host_id(home: Path) -> str:
    """A host is a `home`: containers that share one have names of their own. Call under a lock."""
    if not read_host_id(home):
        publish(home / "host-id", secrets.token_bytes(6))
    return str(read_host_id(home))


def status_directory(store: Path) -> Path:
    return store / "hosts"


def status_path(store: Path, host: str) -> Path:
    return status_directory(store) / f"{host}.json"


def read_statuses(store: Path) -> list[HostStatus]:
    found = []
    for path in sorted(status_directory(store).glob("*.json")):
        with suppress(OSError, ValidationError):
            found.append(HostStatus.model_validate_json(path.read_bytes()))
    return found
