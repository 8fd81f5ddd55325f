"""What each host last said about itself. It is kept in the store, for the Proving page."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from airflow_provider_cuzk.resources.devices import Device
from airflow_provider_cuzk.resources.entries import State
from airflow_provider_cuzk.resources.roster import Standing


class HostStatus(BaseModel):
    version: Literal[1] = 1
    name: str
    home: Path
    written_at: float
    budget_bytes: int
    budget: str
    """In words, with its source."""
    idle_provers_bytes: int
    ledger: State
    devices: list[tuple[Device, Standing]]


def status_directory(store: Path) -> Path:
    return store / "hosts"


def read_statuses(store: Path) -> list[HostStatus]:
    found = []
    for path in sorted(status_directory(store).glob("*.json")):
        with suppress(OSError, ValidationError):
            found.append(HostStatus.model_validate_json(path.read_bytes()))
    return found
