"""What the gateway has been asked for. Each order is stored, so that a restart loses none."""

import fcntl
import math
import secrets
import threading
from collections.abc import Callable, Container
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from airflow_provider_cuzk.dag_runs.rest import Run
from airflow_provider_cuzk.errors import printable
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.jobs.records import now
from airflow_provider_cuzk.utils.files import atomic_write, fingerprint
from airflow_provider_cuzk.utils.logs import Log

Outcome = Literal["completed", "failed", "cancelled"]
Changes = dict[str, Any]

_ID_LENGTH = 200
_IDS_KEPT = 16


class OrderRecord(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    version: Literal[1] = 1
    job_id: str
    kind: Kind
    input: Path
    """The job's copy in the store."""
    request_ids: list[str] = []
    received_at: datetime = Field(default_factory=now)
    owner: str | None = None
    """The gateway that sees it through. Any other may join it, or cancel it."""
    express: bool = False
    """The gateway runs the steps itself."""
    run_id: str | None = None
    outcome: Outcome | None = Field(None, alias="ending")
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

    def __init__(self, record: OrderRecord, path: Path, warn: Log) -> None:
        self.record, self.path, self._warn = record, path, warn
        self._seen = ""
        """The file's stamp when it was last read or written here."""
        self.accepted = _promise()
        """Done once the order is stored and under way, or else has the reason for its refusal."""
        self.ended = _promise()
        self.handed_back_at = -math.inf
        """When the express path last failed and left it to Airflow, by the monotonic clock."""
        self._lock = threading.RLock()
        if record.outcome:
            self.ended.set_result(None)

    @classmethod
    def new(cls, record: OrderRecord, directory: Path, warn: Log) -> "Order":
        return cls(record, directory / f"{record.job_id}-{secrets.token_hex(4)}.json", warn)

    @classmethod
    def load(cls, path: Path, warn: Log) -> "Order | None":
        try:
            seen = fingerprint(path)
            order = cls(OrderRecord.model_validate_json(path.read_bytes()), path, warn)
        except FileNotFoundError:
            return None
        except ValidationError:
            warn(f"{path} is damaged or of a later version, and is left alone")
            return None
        order._seen = seen
        order.accepted.set_result(None)
        return order

    def __str__(self) -> str:
        return f"{self.record.kind} {self.record.job_id}"

    @property
    def is_open(self) -> bool:
        return self.record.outcome is None

    @property
    def is_accepted(self) -> bool:
        return self.accepted.done() and not self.accepted.exception()

    @property
    def run(self) -> Run | None:
        return Run(self.record.kind.dag_id, self.record.run_id) if self.record.run_id else None

    def accept(self, **changes: Any) -> None:
        with self._lock:
            self.record = self.record.model_copy(update=changes)
            self._store()
            self.accepted.set_result(None)

    def note_request(self, request_id: str) -> None:
        def add(record: OrderRecord) -> Changes:
            if not request_id or kept_form(request_id) in record.request_ids:
                return {}
            return {"request_ids": [*record.request_ids, kept_form(request_id)][-_IDS_KEPT:]}

        self._change(add)

    def end(self, outcome: Outcome, error: str = "") -> bool:
        """False if it had ended already."""
        changes = {"outcome": outcome, "error": error, "ended_at": now()}
        return self._change(lambda record: {} if record.outcome else changes)

    def update(self, **changes: Any) -> None:
        self._change(lambda _: changes)

    def adopt(self, owner: str, find_alive: Callable[[], Container[str]]) -> bool:
        """Takes it over, unless its gateway still runs or another has been quicker."""
        return self._change(lambda t: {} if t.owner in find_alive() else {"owner": owner})

    def refresh(self) -> None:
        """Takes in what another gateway has changed."""
        with self._lock:
            self._reread()
        self._announce_end()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def _change(self, decide: Callable[[OrderRecord], Changes]) -> bool:
        """`decide` sees the latest record, and no gateway changes that meanwhile."""
        with self._lock, ExitStack() as held:
            if self.is_accepted:
                with suppress(OSError):  # No proof is withheld for want of the lock.
                    lock = held.enter_context(self.path.with_name("orders.lock").open("ab"))
                    fcntl.flock(lock, fcntl.LOCK_EX)
                self._reread()
            if changes := decide(self.record):
                self.record = self.record.model_copy(update=changes)
                if self.is_accepted:
                    self._store()
        self._announce_end()
        return bool(changes)

    def _reread(self) -> None:
        with suppress(OSError, ValidationError):
            if (seen := fingerprint(self.path)) != self._seen:
                stored, self._seen = OrderRecord.model_validate_json(self.path.read_bytes()), seen
                if self.is_open or stored.outcome:
                    self.record = stored

    def _announce_end(self) -> None:
        if not self.is_open:
            with suppress(InvalidStateError):
                self.ended.set_result(None)

    def _store(self) -> None:
        try:
            atomic_write(self.path, self.record.model_dump_json())
            self._seen = fingerprint(self.path)
        except OSError as error:  # No proof is withheld for that.
            self._warn(f"A restart would forget the state of {self}: {error}")
