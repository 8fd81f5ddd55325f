"""What a host has done: running totals, the last day in periods, and the pace of its steps.

It has a bounded size, so the page and the metrics cost the same however many jobs there were.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.jobs.records import StepReport
from airflow_provider_cuzk.utils.files import atomic_write

Counts = dict[str, float]
"""Amounts by their keys. A key is a name and its labels, with spaces between them:

| Name | Labels |
|---|---|
| `finished` | kind |
| `failed` | kind, step |
| `steps`, `step_seconds` | kind, step |
| `partitions`, `partition_seconds` | device, kind, size |
| `busy_seconds` | device |
"""

Span = tuple[float, float]

HOUR, DAY = 3600, 86400
PERIODS = {HOUR: 300, DAY: 3600}
"""The spans that are kept, and the seconds of the periods that each is cut into."""

_NEWEST_WEIGHT = 0.2
_SAME_FAILURE_SECONDS = 600
_BUSY_SPANS_KEPT = 16


def labelled(counts: Counts, name: str) -> dict[tuple[str, ...], float]:
    """The amounts of one name, by their labels."""
    keys = ((key.split(" "), amount) for key, amount in counts.items())
    return {tuple(words[1:]): amount for words, amount in keys if words[0] == name}


def period_starts(span: int) -> range:
    """When each period of the last hour or day began. The last one has not ended."""
    seconds = PERIODS[span]
    current = int(time.time()) // seconds * seconds
    return range(current + seconds - span, current + 1, seconds)


class Activity(BaseModel):
    """One host's record."""

    version: Literal[1] = 1
    totals: Counts = {}
    periods: dict[int, dict[int, Counts]] = {}
    """For each span of `PERIODS`, the counts of each period by the time at which it began."""
    pace: dict[str, float] = {}
    """The recent seconds for one partition, by step, kind and size."""
    busy_spans: dict[str, list[Span]] = {}
    """When each device was last busy, so that partitions which overlap count once."""
    partition_spans: dict[str, list[Span]] = {}
    """The same, by device, kind and size."""
    failed_at: dict[str, float] = {}
    """When each of the latest failed jobs was counted."""

    def add(self, key: str, amount: float, at: float) -> None:
        self.totals[key] = self.totals.get(key, 0) + amount
        for span, seconds in PERIODS.items():
            periods = self.periods.setdefault(span, {})
            counts = periods.setdefault(int(at // seconds * seconds), {})
            counts[key] = counts.get(key, 0) + amount
            self.periods[span] = {start: c for start, c in periods.items() if start > at - span}

    def last(self, span: int) -> tuple[int, Counts]:
        """When the periods of the last hour or day began, and the sum of their counts."""
        starts, total = period_starts(span), Counter[str]()
        for start in starts:
            total.update(self.periods.get(span, {}).get(start, {}))
        return starts[0], dict(total)

    def add_busy(self, device: str, start: float, end: float) -> None:
        """Counts the part of a span in which the device is not known to have been busy."""
        for first, last in _claim(self.busy_spans.setdefault(device, []), start, end):
            cuts = range(_next_period(first), math.ceil(last), PERIODS[HOUR])
            for since, until in pairwise((first, *cuts, last)):
                self.add(f"busy_seconds {device}", until - since, since)


def _next_period(moment: float) -> int:
    return (int(moment) // PERIODS[HOUR] + 1) * PERIODS[HOUR]


def _claim(known: list[Span], start: float, end: float) -> list[Span]:
    """Adds a span to the known ones, and returns those parts of it that none of them had."""
    gaps, reached = [], start
    for known_start, known_end in [*sorted(known), (end, end)]:
        if reached < (gap_end := min(known_start, end)):
            gaps.append((reached, gap_end))
        reached = max(reached, known_end)
    known[:] = [*known, (start, end)][-_BUSY_SPANS_KEPT:]
    return gaps


class ActivityLog:
    """Keeps this host's `Activity` in a file under `home`. No work fails for want of that."""

    def __init__(self, home: Path) -> None:
        self._path = home / "activity.json"

    def read(self) -> Activity:
        with suppress(OSError, ValidationError):
            return Activity.model_validate_json(self._path.read_bytes())
        return Activity()

    def note_step(self, proof_type: ProofType, report: StepReport, device: str | None) -> None:
        """Counts a partition's step that has just been done. Only proving has a device."""
        kind, start = proof_type.kind, report.started_at.timestamp()
        end, seconds = start + report.seconds, report.seconds
        with self._editing() as activity:
            activity.add(f"steps {kind} {report.step}", 1, end)
            activity.add(f"step_seconds {kind} {report.step}", report.seconds, end)
            if device:
                labels = f"{device} {kind} {proof_type.size}"
                activity.add_busy(device, start, end)
                # Like partitions share a device's time, and loading a key is not its speed.
                own = _claim(activity.partition_spans.setdefault(labels, []), start, end)
                seconds = max(0, sum(b - a for a, b in own) - report.stages.get("load", 0))
                activity.add(f"partitions {labels}", 1, end)
                activity.add(f"partition_seconds {labels}", seconds, end)
            key = f"{report.step} {kind} {proof_type.size}"
            before = activity.pace.pop(key, seconds)  # So the newest comes last.
            activity.pace[key] = before + _NEWEST_WEIGHT * (seconds - before)

    def note_proof(self, kind: str) -> None:
        with self._editing() as activity:
            activity.add(f"finished {kind}", 1, time.time())

    def note_failure(self, kind: str, step: str, job: str) -> None:
        """Counts a job that has no try left: once, however many of its partitions fail together."""
        now = time.time()
        with self._editing() as activity:
            recent = activity.failed_at.items()
            activity.failed_at = {j: at for j, at in recent if now - at < _SAME_FAILURE_SECONDS}
            if job not in activity.failed_at:
                activity.failed_at[job] = now
                activity.add(f"failed {kind} {step}", 1, now)

    @contextmanager
    def _editing(self) -> Iterator[Activity]:
        with ExitStack() as held:
            with suppress(OSError):
                held.enter_context(FileLock(self._path.with_suffix(".lock")))
            yield (activity := self.read())
            with suppress(OSError):
                atomic_write(self._path, activity.model_dump_json(), durable=False)
