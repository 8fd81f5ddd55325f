"""Which devices are out of use: drained by an operator, or faulty."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.files import publish

STRIKES = 3
"""Bad proofs in a row that take a device out of use."""


class Standing(BaseModel):
    drained: bool = False
    bad_in_a_row: int = 0
    failures: int = 0
    last_failure: str | None = None

    @property
    def status(self) -> Literal["in use", "drained", "faulty"]:
        if self.bad_in_a_row >= STRIKES:
            return "faulty"
        return "drained" if self.drained else "in use"


class _Stored(BaseModel):
    version: Literal[1] = 1
    devices: dict[str, Standing] = {}


class Roster:
    """Apart from the ledger, which can be rebuilt: an operator's drain cannot."""

    def __init__(self, home: Path) -> None:
        self._path = home / "devices.json"

    def standing(self, device: str) -> Standing:
        return self._read().devices.get(device, Standing())

    def out_of_use(self) -> dict[str, str]:
        statuses = {name: each.status for name, each in self._read().devices.items()}
        return {name: status for name, status in statuses.items() if status != "in use"}

    def drain(self, device: str) -> None:
        with self._editing(device) as standing:
            standing.drained = True

    def restore(self, device: str) -> None:
        with self._editing(device) as standing:
            standing.drained, standing.bad_in_a_row = False, 0

    def note_good_proof(self, device: str) -> None:
        if self.standing(device).bad_in_a_row in range(1, STRIKES):
            with self._editing(device) as standing:
                standing.bad_in_a_row = 0

    def note_bad_proof(self, device: str, cause: str) -> Standing:
        with self._editing(device) as standing:
            standing.bad_in_a_row += 1
            standing.failures += 1
            standing.last_failure = cause
        return standing

    def note_failure(self, device: str, cause: str) -> None:
        """For the record alone: a prover that hangs or dies may not be the device's fault."""
        with self._editing(device) as standing:
            standing.failures += 1
            standing.last_failure = cause

    def _read(self) -> _Stored:
        try:
            return _Stored.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return _Stored()
        except ValidationError:
            raise ConfigurationError(
                f"{self._path} is damaged", "Remove it, which puts every device back in use."
            ) from None

    @contextmanager
    def _editing(self, device: str) -> Iterator[Standing]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            stored = self._read()
            yield stored.devices.setdefault(device, Standing())
            publish(self._path, stored.model_dump_json(indent=1))
