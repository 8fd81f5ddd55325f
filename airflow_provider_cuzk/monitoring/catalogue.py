"""Finds jobs in Airflow, in the gateways' queues and in the store, as far as each answers."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from heapq import merge
from itertools import islice

from pydantic import ValidationError

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.dag_runs.rest import AirflowClient
from airflow_provider_cuzk.engine.host_registry import read_host_id
from airflow_provider_cuzk.errors import BadInputError, ConfigurationError, CuzkError, explain
from airflow_provider_cuzk.monitoring import queue as queues
from airflow_provider_cuzk.monitoring.entries import STATES, JobEntry, JobFilter, JobList
from airflow_provider_cuzk.monitoring.stored import DAMAGED, UNFINISHED, StoredJobs
from airflow_provider_cuzk.storage.directory import Store

_PATIENCE_SECONDS = 5
"""How long Airflow may take over its first answer, before it counts as down."""
_LONGEST_NAME = 250
_READ_AHEAD = 50
_WITHOUT_PROOF = "queued", "running", "failed"


class Catalogue:
    """One look at all jobs. `warn` hears once of each source that does not answer.

    `orders` are the entries of the gateways in this `home`, which are newer than what they publish.
    """

    def __init__(
        self,
        client: AirflowClient,
        store: Store,
        orders: list[JobEntry],
        warn: Callable[[str], None],
    ) -> None:
        self.client, self.store, self._orders, self._warn = client, store, orders, warn
        self.outage: CuzkError | None = None
        """Why Airflow tells nothing."""
        self._store_outage: CuzkError | None = None
        try:
            client.require_answer(_PATIENCE_SECONDS)
        except CuzkError as error:
            self._lose_airflow(error)

    def search(self, wanted: JobFilter, limit: int | None = None) -> list[JobEntry]:
        """The newest attempts that suit the filter, newest first."""
        pages = self._runs(wanted)
        runs = list(islice(pages, limit))
        found = [job for job in self._joined(runs) if self._admits(wanted, job)]
        if self.outage or wanted.state not in (*_WITHOUT_PROOF, "skipped"):
            is_full = limit is not None and len(found) >= limit
            after = found[:limit][-1].since.timestamp() if is_full else -math.inf
            has_every_run = len(runs) != limit and not (wanted.state or wanted.name)
            untold = self._untold(wanted, after, runs, None if has_every_run else pages)
            found += islice(untold, limit)
        return _newest_first(found)[:limit]

    def attempts(self, job_id: str) -> list[JobEntry]:
        """All that is known of one job, newest first."""
        runs = [job for job in self._runs(JobFilter(name=job_id)) if job.job_id == job_id]
        return self._with_stored(job_id, runs)

    def find(self, name: str) -> tuple[list[JobEntry], Run | None]:
        """The attempts at the job whose id begins so, or else the jobs of the run with that id.

        The run is returned too, if it is one that was named. It may be given as `DAG_ID/RUN_ID`.
        """
        dag_id, _, text = name.strip().rpartition("/")
        if not (0 < len(text) <= _LONGEST_NAME and text.isprintable()):
            raise BadInputError(f"{name[:80]!r} is not the id of a job or of a run")
        start, runs = text.lower(), list(self._runs(JobFilter(name=text)))
        known = self._joined(runs)
        named = {job.run for job in known if job.run and job.run.run_id == text}
        if named := {run for run in named if dag_id in ("", run.dag_id)}:
            run = Run(*_the_only(name, {f"{e.dag_id}/{e.run_id}" for e in named}).split("/", 1))
            return [job for job in known if job.run == run], run
        ids = {*(job.job_id for job in known), *(i for each in self.stores for i in each.times)}
        if matches := {each for each in ids if each and each.startswith(start)}:
            job_id = _the_only(name, matches)
            return self._with_stored(job_id, [job for job in runs if job.job_id == job_id]), None
        if self.outage or self._store_outage:
            source = "Airflow" if self.outage else "the store"
            raise CuzkError(f"no job or run {name!r} can be found without {source}")
        raise BadInputError(f"there is no job or run {name!r}", "See `airflow-cuzk jobs list`.")

    def stored(self, job_id: str) -> tuple[StoredJobs, JobEntry] | None:
        """The store that has most of the job, and its entry there."""
        found = [(each, each.entry(job_id)) for each in self.stores if job_id in each.times]
        return max(found, key=lambda pair: pair[1].state == "success", default=None)

    @cached_property
    def stores(self) -> list[StoredJobs]:
        """The store and, beside a bucket, the working copy, in which the express path proves."""
        own = self.client.settings.store
        found = [StoredJobs(Store(own))] if self.store.is_working_copy else []
        try:
            return found if self._store_outage else [StoredJobs(self.store), *found]
        except (CuzkError, OSError) as error:
            self._lose_store(error)
            return found

    @cached_property
    def elsewhere(self) -> list[JobEntry]:
        """The queues of other hosts' gateways and, with Airflow down, the last copy of its own."""
        try:
            found = {} if self._store_outage else queues.published(self.store)
        except (CuzkError, OSError) as error:
            self._lose_store(error)
            return []
        found.pop(read_host_id(self.client.settings.home) or "", None)
        copy = found.pop(queues.AIRFLOW, None)
        airflow = copy if copy and self.outage else queues.Queue()
        return queues.merged(airflow, found.values(), self._is_proved_since, is_current=False).jobs

    def _is_proved_since(self, job: JobEntry) -> bool:
        """Unlike the page, a list must be right about queued sealing and the working copy too."""
        stored = self.stored(job.job_id) if job.job_id else None
        return bool(stored and stored[1].ended_at and stored[1].ended_at > job.since)

    def _joined(self, runs: list[JobEntry]) -> list[JobEntry]:
        """Adds what the gateways know. A run has one entry, from whoever knows best."""
        found = [*runs, *(job for job in (*self._orders, *self.elsewhere) if not job.run)]
        overtaken = {job.run: job for job in self._orders if job.is_express and job.is_open}
        for stand_ins in (self._orders, self.elsewhere) if self.outage else [overtaken.values()]:
            listed = {None, *(job.run for job in found)}
            found += [job for job in stand_ins if job.run not in listed]
        return _newest_first(overtaken.get(job.run, job) if job.run else job for job in found)

    def _with_stored(self, job_id: str, runs: list[JobEntry]) -> list[JobEntry]:
        found = [job for job in self._joined(runs) if job.job_id == job_id]
        if (stored := self.stored(job_id)) and _is_news(stored[1], found):
            found.append(stored[1])
        return _newest_first(found)

    def _untold(
        self, wanted: JobFilter, after: float, runs: list[JobEntry], more: Iterator[JobEntry] | None
    ) -> Iterator[JobEntry]:
        """The stored jobs of which no run or order tells. `more` has the runs that follow."""
        told = defaultdict[str | None, list[JobEntry]](list)

        def note(jobs: Iterable[JobEntry]) -> None:
            for job in jobs:
                told[job.job_id].append(job)

        note(self._joined(runs))
        for entry in self._stored(wanted, after):
            if more is not None and _is_news(entry, told[entry.job_id]):
                note(older := list(self._runs(JobFilter(name=entry.job_id))))
                if older:  # A backlog is planned long after it came, so there will be more such.
                    note(islice(more, _READ_AHEAD))
            if _is_news(entry, told[entry.job_id]):
                yield entry

    def _stored(self, wanted: JobFilter, after: float) -> Iterator[JobEntry]:
        def entries(jobs: StoredJobs) -> Iterator[JobEntry]:
            try:
                for entry in jobs.search(wanted, after):
                    is_shared = sum(entry.job_id in each.times for each in self.stores) > 1
                    best = self.stored(entry.job_id or "") if is_shared else None
                    if (not best or best[0] is jobs) and self._admits(wanted, entry):
                        yield entry
            except CuzkError as error:
                self._lose_store(error)

        return merge(*map(entries, self.stores), key=lambda job: job.since, reverse=True)

    def _admits(self, wanted: JobFilter, job: JobEntry) -> bool:
        if self.outage and job.state == UNFINISHED and wanted.state in _WITHOUT_PROOF:
            wanted = replace(wanted, state=None)  # It may be in any of them.
        return wanted.admits(job, self.store)

    def _runs(self, wanted: JobFilter) -> Iterator[JobEntry]:
        query = {name: value for name, value in asdict(wanted).items() if value is not None}
        while not self.outage and wanted.state in (None, *STATES):
            try:
                page = JobList.model_validate(self.client.ask_page("jobs", **query))
            except CuzkError as error:
                self._lose_airflow(error)
            except ValidationError:
                self._lose_airflow(ConfigurationError("Airflow's list of jobs cannot be read"))
            else:
                yield from page.jobs
                if page.older is None:
                    return
                query["before"] = page.older

    def _lose_airflow(self, error: CuzkError) -> None:
        self.outage = error
        self._warn(f"{error.message}. Going by the store, which knows nothing of runs.")

    def _lose_store(self, error: Exception) -> None:
        if not self._store_outage:
            self._store_outage = explain(error)
            self._warn(f"{self._store_outage.message}. Jobs with no run may be missing.")


def _is_news(stored: JobEntry, attempts: list[JobEntry]) -> bool:
    """Whether a job's files say what its attempts do not, as when `prove` has finished it."""
    if not attempts or stored.state == DAMAGED:
        return True
    return stored.ended_at is not None and all(
        job.state != "success" and job.since < stored.ended_at and not job.is_open
        for job in attempts
    )


def _newest_first(jobs: Iterable[JobEntry]) -> list[JobEntry]:
    return sorted(jobs, key=lambda job: job.since, reverse=True)


def _the_only(name: str, matches: set[str]) -> str:
    first, *others = sorted(matches)
    if others:
        shown = ", ".join([first, *others[:4]]) + (", ..." if others[4:] else "")
        raise BadInputError(f"{name!r} could be any of {shown}", "Give one of them in full.")
    return first
