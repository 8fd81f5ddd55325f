"""Which devices are out of use: drained by an operator, or faulty."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.utils.files import atomic_write

STRIKES = 3
"""How many different jobs must fail on a device, with no good proof between, to make it faulty."""

RETEST_SECONDS = 300
"""How long until a faulty device gets work again. That is safe, since every proof is verified."""


class DeviceState(BaseModel):
    """One device's record: whether it is drained, and how it has failed."""

    drained: bool = False
    bad_in_a_row: int = 0
    bad_jobs: list[str] = []
    """The jobs that `bad_in_a_row` has counted. One job's retries may all share one cause."""
    failed_at: float = 0
    failures: int = 0
    last_failure: str | None = None

    @property
    def status(self) -> Literal["in use", "drained", "faulty", "on trial"]:
        if self.drained:
            return "drained"
        if self.bad_in_a_row < STRIKES:
            return "in use"
        return "faulty" if 0 <= time.time() - self.failed_at < RETEST_SECONDS else "on trial"

    @property
    def takes_work(self) -> bool:
        return self.status in ("in use", "on trial")


class _Stored(BaseModel):
    version: Literal[1] = 1
    devices: dict[str, DeviceState] = {}


class DeviceHealth:
    """Keeps each device's state in a file under `home`.

    The file is apart from the ledger, which can be rebuilt: an operator's drain cannot.
    """

    def __init__(self, home: Path) -> None:
        self._path = home / "devices.json"

    def state_of(self, device: str) -> DeviceState:
        return self._read().devices.get(device, DeviceState())

    def out_of_use(self) -> dict[str, str]:
        """The status of each device that takes no work, by its name."""
        devices = self._read().devices
        return {name: each.status for name, each in devices.items() if not each.takes_work}

    def drain(self, device: str) -> None:
        with self._editing(device) as device_state:
            device_state.drained = True

    def restore(self, device: str) -> None:
        with self._editing(device) as device_state:
            device_state.drained, device_state.bad_in_a_row, device_state.bad_jobs = False, 0, []

    def note_good_proof(self, device: str) -> None:
        if self.state_of(device).bad_in_a_row:
            with self._editing(device) as device_state:
                device_state.bad_in_a_row, device_state.bad_jobs = 0, []

    def note_bad_proof(self, device: str, job: str, cause: str) -> DeviceState:
        """Counts a strike against the device, once for each job, and returns its new state."""
        with self._failing(device, cause) as device_state:
            if job not in device_state.bad_jobs and device_state.bad_in_a_row < STRIKES:
                device_state.bad_jobs.append(job)
                device_state.bad_in_a_row += 1
            device_state.failed_at = time.time()
        return device_state

    def mark_faulty(self, device: str, cause: str) -> None:
        """Marks a device faulty at once, on evidence such as a failed known-answer test."""
        with self._failing(device, cause) as device_state:
            device_state.bad_in_a_row, device_state.failed_at = STRIKES, time.time()

    def note_failure(self, device: str, cause: str) -> None:
        """Records a failure with no strike: a hung or dead prover may not be the device's fault."""
        with self._failing(device, cause):
            pass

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
    def _failing(self, device: str, cause: str) -> Iterator[DeviceState]:
        with self._editing(device) as device_state:
            device_state.failures += 1
            device_state.last_failure = cause
            yield device_state

    @contextmanager
    def _editing(self, device: str) -> Iterator[DeviceState]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):
            stored = self._read()
            yield stored.devices.setdefault(device, DeviceState())
            atomic_write(self._path, stored.model_dump_json(indent=1))
