"""A step's memory while it runs, for the Proving page. A runner that is killed reports nothing."""

import socket
from contextlib import suppress

from airflow_provider_cuzk.jobs.files import PartitionFiles
from airflow_provider_cuzk.jobs.records import StepReport, now
from airflow_provider_cuzk.runner.heartbeat import Heartbeat
from airflow_provider_cuzk.runner.partition import PartitionStep
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.files import atomic_write

_MAX_POINTS = 240
_WRITE_SECONDS = 3


class Trace:
    """Its file stays if the block fails. After a success, the step's own report says more."""

    def __init__(
        self, store: Store, files: PartitionFiles, step: PartitionStep, device: str
    ) -> None:
        self._store, self._path, self._written_at = store, files.trace(step), 0.0
        self._beat: Heartbeat | None = None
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

    def note(self, beat: Heartbeat, limit_bytes: int | None) -> None:
        if beat == self._beat:
            return
        report, self._beat = self._report, beat
        report.seconds = round((now() - report.started_at).total_seconds(), 3)
        report.peak_bytes, report.limit_bytes = (
            max(report.peak_bytes, beat.private_bytes),
            limit_bytes,
        )
        if len(report.series) == _MAX_POINTS:
            pairs = zip(report.series[::2], report.series[1::2], strict=True)
            report.series = [max(pair, key=lambda point: point[1]) for pair in pairs]
        report.series.append((report.seconds, beat.private_bytes, 0))
        if report.seconds - self._written_at > _WRITE_SECONDS:
            self._write()

    def _write(self) -> None:
        self._written_at = self._report.seconds
        with suppress(OSError):
            atomic_write(self._path, self._report.model_dump_json(), durable=False)
            self._store.try_push(self._path)
