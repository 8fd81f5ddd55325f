"""A step's memory while it runs, for the Proving page. A runner that is killed reports nothing."""

import socket
from contextlib import suppress

from airflow_provider_cuzk.jobs.files import PartitionFiles
from airflow_provider_cuzk.jobs.records import StepReport, now
from airflow_provider_cuzk.resources.cgroups import Usage
from airflow_provider_cuzk.resources.usage import MemorySeries
from airflow_provider_cuzk.runner.partition import StepName
from airflow_provider_cuzk.runner.protocol import Heartbeat
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.files import atomic_write

_WRITE_SECONDS = 3


class Trace:
    """Its file stays if the block fails. After a success, the step's own report says more."""

    def __init__(self, store: Store, files: PartitionFiles, step: StepName, device: str) -> None:
        self._store, self._path, self._written_at = store, files.trace(step), 0.0
        self._series = MemorySeries()
        self._report = StepReport(
            step=step,
            partition=files.index,
            host=socket.gethostname(),
            device=device,
            started_at=now(),
            seconds=0,
            stages={},
            peak_bytes=0,
        )

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self._path.unlink(missing_ok=True)
            self._store.try_push(self._path)
        elif self._report.series:
            self._write()

    def note(self, heartbeat: Heartbeat, limit_bytes: int | None) -> None:
        """Adds the memory that a new heartbeat tells of."""
        report, series = self._report, self._series
        series.add(Usage(heartbeat.private_bytes, 0))
        report.seconds = round((now() - report.started_at).total_seconds(), 3)
        report.series, report.peak_bytes, report.limit_bytes = (
            series.points,
            series.peak,
            limit_bytes,
        )
        if report.seconds - self._written_at > _WRITE_SECONDS:
            self._write()

    def _write(self) -> None:
        self._written_at = self._report.seconds
        with suppress(OSError):
            atomic_write(self._path, self._report.model_dump_json(), durable=False)
            self._store.try_push(self._path)
