"""Takes jobs in: one order for each, however often it is asked for, sent down the right path."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from airflow_provider_cuzk import submission
from airflow_provider_cuzk.connections import open_store
from airflow_provider_cuzk.errors import BadInputError, CuzkError, explain
from airflow_provider_cuzk.filecoin.verification import keys_digest, require_verifiable
from airflow_provider_cuzk.gateway.express import Express
from airflow_provider_cuzk.gateway.orders import Ending, Order, Ticket, kept_form
from airflow_provider_cuzk.gateway.runs import Runs
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.jobs.records import now
from airflow_provider_cuzk.jobs.store import JobFiles, job_id
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.logs import Log
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.storage import keys
from airflow_provider_cuzk.storage.directory import Store

_STARTS_AT_ONCE = 4
_HURRY_AGAIN_SECONDS = 60


class QueueFullError(CuzkError):
    """The gateway has as many sealing jobs as it may."""


class UnavailableError(CuzkError):
    """Sealing work cannot be handed to Airflow just now."""


class Desk:
    def __init__(
        self, settings: Settings, directory: Path, queue_limit: int, log: Log, warn: Log
    ) -> None:
        self.settings, self.queue_limit = settings, queue_limit
        # Requests and the express path keep to this host's files, so PoSt needs no bucket.
        self._own, self._store = Store(settings.store), open_store(settings, hasty=True)
        self.runs, self.express = Runs(settings, self._store), Express(settings, log, warn)
        self.endings: Counter[tuple[Kind, Ending | None]] = Counter()
        self.outage: CuzkError | None = None
        """Why Airflow was down when last asked."""
        self._directory, self._log, self._warn = directory, log, warn
        self._lock = threading.Lock()
        # One for each kind, so that PoSt never waits behind sealing's calls to Airflow.
        self._starters = {kind: ThreadPoolExecutor(_STARTS_AT_ONCE) for kind in Kind}
        self.orders = tuple(Order.stored(directory, warn))
        """The oldest first. Replaced and never changed, so that reading needs no lock."""

    def resume(self) -> None:
        for order in self.orders:
            if order.is_open:
                self._follow(order, "resumed")
                if order.ticket.express:
                    self.express.start(order)

    def stop(self) -> None:
        self.express.stop()
        for starter in self._starters.values():
            starter.shutdown(wait=False, cancel_futures=True)

    def take(self, job: Job, request_id: str) -> Order:
        """Contacts nothing. The order's `accepted` tells how its start went."""
        kind = job.statement.kind
        require_verifiable(job.statement, self.settings)
        name = job_id(job.digest, keys_digest(job.statement, self.settings))
        is_proved = self.has_proof(name)
        with self._lock:
            order = next((o for o in reversed(self.orders) if o.ticket.job_id == name), None)
            joins = order and (order.is_open or (is_proved and order.ticket.ending == "completed"))
            if not order or not joins:
                if not (is_proved or kind.is_post):
                    self._require_room()
                copy = submission.staged_path(self._own, job)
                ticket = Ticket(job_id=name, kind=kind, input=copy)
                order = Order.new(ticket, self._directory, self._warn)
                self.orders += (order,)
        order.note_request(request_id)
        if joins:
            self._log(f"{order}: asked for again, as {kept_form(request_id)!r}")
        elif is_proved:
            order.end("completed")
            order.accept(settled=True)
        else:
            self._follow(order, f"received as {kept_form(request_id)!r}")
            self._starters[kind].submit(self._start, order, job)
        return order

    def find(self, name: str) -> Order | None:
        """By the job's id or else, as cuzk's clients may, by the id of a request for it."""
        latest = {order.ticket.job_id: order for order in self.orders}
        if name in latest:
            return latest[name]
        named = [
            latest[order.ticket.job_id]
            for order in self.orders
            if kept_form(name) in order.ticket.request_ids
        ]
        # A finished one counts too, or its caller would be given the other's proof.
        live = {order for order in named if order.ticket.ending in (None, "completed")}
        if len(live) > 1:  # A job that was asked for again after a change of keys has a new id.
            live -= {o for o in live if keys.is_outdated(self._own, o.ticket.job_id, self.settings)}
        if len(live) > 1:
            raise BadInputError(
                f"{len(live)} jobs were asked for as {kept_form(name)!r}",
                "Use the job_id that SubmitProof returned.",
            )
        return next(iter(live), named[-1] if named else None)

    def files(self, name: str) -> JobFiles:
        return self._own.job(name)

    def fetch_proof(self, name: str) -> bool:
        """`has_proof`, wherever it was made."""
        return self.has_proof(name) or self.has_proof(self._store.finished(name).id)

    def has_proof(self, name: str) -> bool:
        return keys.has_current_proof(self._own, name, self.settings)

    def proof(self, name: str) -> bytes:
        return keys.current_proof(self._own, name, self.settings)

    def siblings(self, order: Order) -> list[Order]:
        """The other attempts at its job."""
        name = order.ticket.job_id
        return [each for each in self.orders if each is not order and each.ticket.job_id == name]

    def hurry(self, order: Order, reason: object) -> None:
        """Its run stays. If both get to a step, they share it."""
        if order.is_open and time.monotonic() - order.handed_back_at > _HURRY_AGAIN_SECONDS:
            self._log(f"{order}: takes the express path, because {reason}")
            order.update(express=True)
            self.express.start(order)

    def forget(self, order: Order) -> None:
        with self._lock:
            self.orders = tuple(other for other in self.orders if other is not order)
        order.discard()

    def _require_room(self) -> None:
        count = sum(order.is_open and not order.ticket.kind.is_post for order in self.orders)
        if count >= self.queue_limit:
            raise QueueFullError(
                f"the gateway has {count} sealing jobs, which is its limit",
                "Try again later, or raise --queue-limit.",
            )

    def _follow(self, order: Order, event: str) -> None:
        def report(_: object) -> None:
            ticket = order.ticket
            self.endings[ticket.kind, ticket.ending] += 1
            seconds = (now() - ticket.received_at).total_seconds()
            self._log(f"{order}: {ticket.ending} after {seconds:.1f} s. {ticket.error}".strip())

        self._log(f"{order}: {event}")
        order.ended.add_done_callback(report)

    def _start(self, order: Order, job: Job) -> None:
        try:
            if (outage := self.outage) and not order.ticket.kind.is_post:
                raise UnavailableError(outage.message, outage.remedy)
            submission.stage(self._own, job)
            if run_id := self._start_run(order):
                order.accept(run_id=run_id)
            else:
                order.accept(express=True)
                self.express.start(order)
        except Exception as cause:
            error = explain(cause)
            self._log(f"{order}: refused, because {error}")
            self.forget(order)
            order.accepted.set_exception(error)

    def _start_run(self, order: Order) -> str | None:
        """None for the express path."""
        kind = order.ticket.kind
        if kind is Kind.WINNING_POST or (kind.is_post and self.outage):
            return None
        try:
            return self.runs.start(order.ticket, self.siblings(order))
        except CuzkError as error:
            if not kind.is_post:
                raise UnavailableError(error.message, error.remedy) from None
            self._log(f"{order}: takes the express path, because {error.message}")
            return None
