"""The jobs and aggregates in a store, as entries. It needs no Airflow."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

from airflow_provider_cuzk.errors import DamagedFileError, PermanentError
from airflow_provider_cuzk.jobs.aggregates import AggregateFiles
from airflow_provider_cuzk.jobs.facts import AGGREGATE, facts_of, sector_facts
from airflow_provider_cuzk.monitoring.entries import JobEntry, JobFilter
from airflow_provider_cuzk.storage.directory import Store

UNFINISHED: str = "unfinished"
"""The state of a job with no proof, where nothing tells whether it waits, runs or has failed."""
DAMAGED: str = "damaged"

_UNREADABLE = DamagedFileError, PermanentError, OSError
_PULLED_TOGETHER = 32


class StoredEntry(JobEntry):
    """An entry that is made from files, and so may also be `UNFINISHED` or `DAMAGED`."""

    state: str  # type: ignore[assignment]


class StoredJobs:
    """Lists a store once, and reads a job's files only when that job is wanted."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._aggregates = store.holders(store.root / "aggregates", "result.json")
        self.times = store.holders(store.root / "jobs", "plan.json", "result.json")
        """When each job was last planned, or each aggregate made, by its id."""
        self.times |= self._aggregates

    def is_aggregate(self, job_id: str) -> bool:
        return job_id in self._aggregates

    def search(self, wanted: JobFilter, after: float) -> Iterator[JobEntry]:
        """Yields the jobs since that time, newest first, that may suit in all but their state."""
        start = (wanted.name or "").lower()  # The store knows no names.
        ids = [
            each for each in self._newest if self.times[each] >= after and each.startswith(start)
        ]
        for first in range(0, len(ids), _PULLED_TOGETHER):
            batch = ids[first : first + _PULLED_TOGETHER]
            self.store.pull(*(self.store.job(each).plan for each in batch))
            for entry in map(self._identify, batch):
                if replace(wanted, state=None).admits(entry, self.store):
                    yield self._with_outcome(entry)

    def entry(self, job_id: str) -> JobEntry:
        self.store.pull(self.store.job(job_id).plan)
        return self._with_outcome(self._identify(job_id))

    @cached_property
    def _newest(self) -> list[str]:
        return sorted(self.times, key=self.times.__getitem__, reverse=True)

    def _identify(self, job_id: str) -> StoredEntry:
        """An entry from one file: a job's plan, or an aggregate's result."""
        since = datetime.fromtimestamp(self.times[job_id], UTC)
        known = {"job_id": job_id, "name": "", "since": since}
        with suppress(*_UNREADABLE):
            return StoredEntry.model_validate(known | self._facts(job_id))
        if self.is_aggregate(job_id):
            known |= {"kind": AGGREGATE, "cause": "its proof or its result cannot be read"}
        return StoredEntry.model_validate(
            {"state": DAMAGED, "cause": "its plan cannot be read"} | known
        )

    def _facts(self, job_id: str) -> dict[str, object]:
        if not self.is_aggregate(job_id):
            plan = self.store.job(job_id).read_plan()
            facts = facts_of(plan.statement, job_id)
            return {**facts, "state": UNFINISHED, "since": plan.planned_at}
        files = AggregateFiles(self.store.root, job_id)
        self.store.pull(files.proof, files.result)
        result, _ = files.read()
        return {
            **sector_facts(result.sectors),
            "name": f"aggregate of {len(result.sectors)}",
            "kind": AGGREGATE,
            "miner": f"f0{result.miner}",
            "state": "success",
            "since": result.report.started_at,
            "ended_at": result.finished_at,
        }

    def _with_outcome(self, entry: StoredEntry) -> StoredEntry:
        if entry.state != UNFINISHED:
            return entry
        files, partitions = self.store.job(entry.job_id or ""), entry.partitions or 0
        try:
            self.store.pull(files.proof, files.result)
            if not files.result.exists():
                entry.proved = count_proved(self.store, entry)
                return entry
            files.read_proof()
            entry.ended_at = files.read_result().finished_at
            entry.state, entry.proved = "success", partitions
        except _UNREADABLE:
            entry.state, entry.cause = DAMAGED, "its proof or its result cannot be read"
        return entry


def count_proved(store: Store, job: JobEntry) -> int:
    """How many of the job's partitions have a proof in the store."""
    directory = store.job(job.job_id or "").directory
    return len(store.holders(directory, "proof.bin", like="partition-*"))
