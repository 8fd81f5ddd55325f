"""The DAG runs of the gateway's orders."""

import itertools
from collections.abc import Collection
from datetime import timedelta

from airflow_provider_cuzk.dag_runs.rest import UNFINISHED, AirflowClient, Run
from airflow_provider_cuzk.errors import CuzkError
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.gateway.orders import Order, OrderRecord
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.utils.deadlines import ALERT_DEADLINE

_PREFIX = "gateway__"
_TIMEOUT_SECONDS = 15
_UNCLAIMED_SECONDS = 60


class Runs:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._client, self._store = AirflowClient(settings, _TIMEOUT_SECONDS), store
        self._seconds_allowed = {
            Kind.WINDOW_POST: settings.window_post_deadline,
            Kind.WINNING_POST: settings.winning_post_deadline,
        }

    def require_scheduler(self) -> None:
        self._client.require_scheduler()

    def require_progress(self, record: OrderRecord) -> None:
        """Of its run, which has begun. It takes a DAG, pools, the store and a live worker."""
        self._client.require_ready(record.kind)
        self._store.pull(record.input)
        if (seconds := self._client.unclaimed_seconds(record.kind.dag_id)) > _UNCLAIMED_SECONDS:
            raise CuzkError(f"no worker has taken a task for {seconds:.0f} s")

    def start(self, record: OrderRecord, siblings: Collection[Order]) -> str:
        """The id of its run, never that of an earlier attempt, which may await its cancel.

        Ids follow from the job, so a run whose start went unanswered is found and not doubled.
        """
        self.require_scheduler()
        # Whoever pauses sealing wants it to wait. A PoSt cannot.
        self._client.require_ready(record.kind, even_if_paused=not record.kind.is_post)
        self._store.push(record.input)
        taken = {order.record.run_id for order in siblings}
        names = (f"{_PREFIX}{record.job_id}-{number}" for number in itertools.count(1))
        for name in (name for name in names if name not in taken):
            found = self._client.call("GET", Run(record.kind.dag_id, name).path)
            if found is None:
                conf = {
                    "input": self._store.location(record.input),
                    "job_name": [None, *record.request_ids][-1],
                    **self._alert(record),
                }
                self._client.trigger(record.kind.dag_id, conf, run_id=name, note=_note(record))
            if found is None or found["state"] in UNFINISHED:
                break
        return name

    def unfinished(self) -> set[str]:
        """In one listing, since a question for each order would load the API server."""
        return {run.run_id for run in self._client.unfinished_runs(_PREFIX)}

    def failure(self, run: Run) -> CuzkError | None:
        """Of a run that has left no proof in the store. None if it is still at work."""
        found = self._client.call("GET", run.path)
        if found is None:
            return CuzkError(f"the run {run.run_id} was deleted")
        if found["state"] == "success":
            return CuzkError(
                f"the run {run.run_id} succeeded, and its proof is not in the gateway's store",
                "Give the gateway the workers' `store` and parameters.",
            )
        return None if found["state"] in UNFINISHED else self._client.failure(run)

    def settle(self, order: Order, siblings: Collection[Order]) -> None:
        """Records express work, in a run that finds its proof stored, and stops needless runs."""
        if order.record.express and order.record.outcome == "completed":
            self._share_work(order.record)
        # Once its input has expired, the run of a good proof could only fail.
        if order.run is None and order.record.express and order.record.input.exists():
            order.update(run_id=self.start(order.record, siblings))
        run = order.run
        # An attempt that came while this one's run was being started has joined that run.
        users = [order, *(each for each in siblings if each.run == run)]
        is_wanted = any(each.record.outcome in (None, "completed") for each in users)
        if run and not is_wanted and self._client.call("GET", run.path):
            self._client.cancel(run)
        order.update(settled=True)

    def _alert(self, record: OrderRecord) -> dict[str, str]:
        """A request carries no deadline, so a PoSt is given the longest that the chain allows."""
        seconds = self._seconds_allowed.get(record.kind)
        if not seconds or record.outcome in ("completed", "cancelled"):
            return {}
        return {ALERT_DEADLINE: (record.received_at + timedelta(seconds=seconds)).isoformat()}

    def _share_work(self, record: OrderRecord) -> None:
        files = self._store.job(record.job_id)
        self._store.push(*files.products(len(files.stored_partitions())))


def _note(record: OrderRecord) -> str | None:
    if not (record.express and record.ended_at):
        return None
    seconds = (record.ended_at - record.received_at).total_seconds()
    text = f"A record of the gateway's express path: {record.outcome} after {seconds:.1f} s."
    # The UI takes a note for Markdown, in which an indented line is plain text.
    return f"{text}\n\n    {' '.join(record.error.split())[:800]}" if record.error else text
