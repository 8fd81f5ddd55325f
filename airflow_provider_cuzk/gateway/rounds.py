"""What the gateway does again and again, each in a thread of its own since any may block."""

import threading
from collections.abc import Callable
from datetime import timedelta

from airflow_provider_cuzk.errors import ConfigurationError, CuzkError, explain
from airflow_provider_cuzk.gateway.desk import Desk
from airflow_provider_cuzk.gateway.orders import Order
from airflow_provider_cuzk.jobs.records import now
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.runner.partition import Log

_STORE_SECONDS = 0.2
_AIRFLOW_SECONDS = 2
_WARM_SECONDS = 60
_FORGET_SECONDS = 600

_LEAST_RETENTION = 3600
"""Whatever `retention` says, a caller has so long to come for its outcome."""


class Rounds:
    def __init__(self, desk: Desk, log: Log, warn: Log) -> None:
        self._desk, self._log, self._warn = desk, log, warn
        self._stopping = threading.Event()

    def start(self) -> None:
        settings = self._desk.settings
        # In time to keep the prover from leaving, and its files from counting as idle.
        warm = min(_WARM_SECONDS, settings.prover_idle_timeout / 2, settings.eviction_min_idle / 2)
        for chore, seconds in (
            (self._collect_proofs, _STORE_SECONDS),
            (self._follow_airflow, _AIRFLOW_SECONDS),
            (self._desk.express.keep_warm, max(warm, 2)),
            (self._forget_the_old, _FORGET_SECONDS),
        ):
            threading.Thread(target=self._repeat, args=(chore, seconds), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                chore()
            except Exception as error:
                self._warn(str(explain(error)))
            self._stopping.wait(seconds)

    def _collect_proofs(self) -> None:
        """From the store, which has a proof before Airflow knows, and with Airflow down."""
        for order in self._desk.orders:
            if order.is_open and self._desk.has_proof(order.ticket.job_id):
                order.end("completed")

    def _follow_airflow(self) -> None:
        desk = self._desk
        pending = [each for each in desk.orders if each.is_accepted and not each.ticket.settled]
        waiting = [order for order in pending if order.is_open and not order.ticket.express]
        try:
            unfinished = desk.runs.unfinished() if waiting else set()
            for order in waiting:
                if order.ticket.run_id not in unfinished:
                    self._close(order)
            # Cancels first, which need no scheduler.
            self._settle([order for order in pending if order.run])
            desk.runs.require_scheduler()
            self._settle([order for order in pending if not order.run])
        except CuzkError as error:
            if not desk.airflow_is_down:
                self._log(f"Sealing is refused, and WindowPoSt takes the express path: {error}")
            desk.airflow_is_down = True
            for order in waiting:
                if order.is_open and order.ticket.kind is Kind.WINDOW_POST:
                    desk.hurry(order, error.message)
        else:
            if desk.airflow_is_down:
                self._log("Airflow is up")
            desk.airflow_is_down = False

    def _close(self, order: Order) -> None:
        if order.run and (error := self._desk.runs.failure(order.run)):
            if self._desk.has_proof(order.ticket.job_id):
                order.end("completed")
            else:
                order.end("failed", str(error))
            # Or settling might cancel a run that someone has just retried by hand.
            order.update(settled=order.ticket.ending != "cancelled")

    def _settle(self, orders: list[Order]) -> None:
        for order in orders:
            if not (order.is_open or order.ticket.settled):
                try:
                    self._desk.runs.settle(order, self._desk.earlier_runs(order))
                except ConfigurationError as error:  # Such as one paused DAG.
                    self._warn(f"A {order.ticket.kind} job is not recorded yet: {error}")

    def _forget_the_old(self) -> None:
        oldest = now() - timedelta(seconds=max(self._desk.settings.retention, _LEAST_RETENTION))
        for order in self._desk.orders:
            if order.ticket.ended_at and order.ticket.ended_at < oldest:
                self._desk.forget(order)
