"""What the gateway has been asked for. Each order is stored, so that a restart loses none."""

import math
import secrets
import threading
from concurrent.futures import Future
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from airflow_provider_cuzk.client import Run
from airflow_provider_cuzk.errors import printable
from airflow_provider_cuzk.files import publish
from airflow_provider_cuzk.jobs.records import now
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.logs import Log

Ending = Literal["completed", "failed", "cancelled"]

_ID_LENGTH = 200
_IDS_KEPT = 16


class Ticket(BaseModel):
    version: Literal[1] = 1
    job_id: str
    kind: Kind
    input: Path
    """The job's copy in the store."""
    request_ids: list[str] = []
    received_at: datetime = Field(default_factory=now)
    express: bool = False
    """The gateway runs the steps itself."""
    run_id: str | None = None
    ending: Ending | None = None
    error: str = ""
    ended_at: datetime | None = None
    settled: bool = False
    """It has ended, and Airflow has nothing more to learn of it."""


def kept_form(request_id: str) -> str:
    return printable(request_id)[:_ID_LENGTH]


def _promise() -> Future[None]:
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()  # A waiter that gives up cannot cancel it then.
    return future


class Order:
    """One attempt at a job, shared by all the requests for it."""

    def __init__(self, ticket: Ticket, path: Path, warn: Log) -> None:
        self.ticket, self._path, self._warn = ticket, path, warn
        self.accepted = _promise()
        """Done once the order is stored and under way, or else has the reason for its refusal."""
        self.ended = _promise()
        self.handed_back_at = -math.inf
        """When the express path last failed and left it to its run, by the monotonic clock."""
        self._lock = threading.RLock()
        if ticket.ending:
            self.ended.set_result(None)

    @classmethod
    def new(cls, ticket: Ticket, directory: Path, warn: Log) -> "Order":
        return cls(ticket, directory / f"{ticket.job_id}-{secrets.token_hex(4)}.json", warn)

    @classmethod
    def stored(cls, directory: Path, warn: Log) -> list["Order"]:
        """The oldest first."""
        orders = []
        for path in directory.glob("*.json"):
            try:
                orders.append(cls(Ticket.model_validate_json(path.read_bytes()), path, warn))
                orders[-1].accepted.set_result(None)
            except ValidationError:
                warn(f"{path} is damaged or of a later version, and is left alone")
        return sorted(orders, key=lambda order: order.ticket.received_at)

    def __str__(self) -> str:
        return f"{self.ticket.kind} {self.ticket.job_id}"

    @property
    def is_open(self) -> bool:
        return self.ticket.ending is None

    @property
    def is_accepted(self) -> bool:
        return self.accepted.done() and not self.accepted.exception()

    @property
    def run(self) -> Run | None:
        return Run(self.ticket.kind.dag_id, self.ticket.run_id) if self.ticket.run_id else None

    def accept(self, **changes: Any) -> None:
        with self._lock:
            self.ticket = self.ticket.model_copy(update=changes)
            self._store()
            self.accepted.set_result(None)

    def note_request(self, request_id: str) -> None:
        with self._lock:
            known = self.ticket.request_ids
            if request_id and kept_form(request_id) not in known:
                self.update(request_ids=[*known, kept_form(request_id)][-_IDS_KEPT:])

    def end(self, ending: Ending, error: str = "") -> bool:
        """False if it had ended already."""
        with self._lock:
            if not self.is_open:
                return False
            self.update(ending=ending, error=error, ended_at=now())
        self.ended.set_result(None)
        return True

    def update(self, **changes: Any) -> None:
        with self._lock:
            self.ticket = self.ticket.model_copy(update=changes)
            if self.is_accepted:
                self._store()

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _store(self) -> None:
        try:
            publish(self._path, self.ticket.model_dump_json())
        except OSError as error:  # No proof is withheld for that.
            self._warn(f"A restart would forget the state of {self}: {error}")
