"""One partition's synthesis, from the outside: as a rule a worker of its own, known by name."""

import re
import socket
import time
from contextlib import suppress

from pydantic import ValidationError

from airflow_provider_cuzk.engine import sizing
from airflow_provider_cuzk.engine.cancellation import Caller
from airflow_provider_cuzk.engine.host import Host, Reservation
from airflow_provider_cuzk.engine.plan import restore_share
from airflow_provider_cuzk.engine.step import leading
from airflow_provider_cuzk.errors import CuzkError, LaunchError
from airflow_provider_cuzk.filecoin.dimensions import shape_of
from airflow_provider_cuzk.jobs.files import PartitionFiles
from airflow_provider_cuzk.jobs.partition_input import has_share
from airflow_provider_cuzk.jobs.records import Plan, StepReport
from airflow_provider_cuzk.launchers.base import Allowance, Worker, WorkerSpec, short_digest
from airflow_provider_cuzk.launchers.trace import Trace
from airflow_provider_cuzk.launchers.watchdog import LogRelay, PulseWatch, Vigil
from airflow_provider_cuzk.resources.cgroups import usable_threads
from airflow_provider_cuzk.resources.page_cache import return_freed_memory
from airflow_provider_cuzk.resources.usage import GrowthGauge
from airflow_provider_cuzk.runner.partition import (
    has_proof,
    has_witness,
    planned_parameters,
    reused_report,
)
from airflow_provider_cuzk.runner.protocol import Message, SynthesisOrder
from airflow_provider_cuzk.runner.synthesize import synthesize
from airflow_provider_cuzk.utils.files import require_room

_POLL_SECONDS = 0.1
_INSPECT_SECONDS = 2
_INLINE_VARIABLES = 1 << 22
"""The witness of so many takes less time than the start of a process."""


class Synthesis:
    def __init__(self, host: Host, files: PartitionFiles) -> None:
        self._host, self.files = host, files
        self._name = f"cuzk-synthesize-{files.name}-{_place(host)}"

    @classmethod
    def of_worker(cls, host: Host, name: str) -> "Synthesis | None":
        """None for a prover, and for a worker of another store."""
        match = re.fullmatch(rf"cuzk-synthesize-([0-9a-f]{{32}})-(\d+)-{_place(host)}", name)
        if not match:
            return None
        return cls(host, host.store.job(match[1]).partition(int(match[2])))

    def run(
        self, plan: Plan, caller: Caller, *, redo_before: float, ahead: bool, inline: bool = False
    ) -> StepReport:
        """With `inline`, a small synthesis is done in this process."""
        store, files = self._host.store, self.files
        with leading(files, "synthesize", caller, self.stop):
            report = self._rejoin(caller) or self._make(plan, caller, redo_before, ahead, inline)
            if ahead:
                store.hand_over(files.witness)
            store.push(files.report("synthesize"))
            return report

    def stop(self) -> None:
        if worker := self._host.launcher.find(self._name):
            worker.remove()
            if worker.is_running():
                raise LaunchError(f"{worker.description} could not be removed")
        self._remove_leavings()
        self._host.announce()

    def _make(
        self, plan: Plan, caller: Caller, redo_before: float, ahead: bool, inline: bool
    ) -> StepReport:
        host, files = self._host, self.files
        parameters = planned_parameters(plan, host.settings.parameter_cache)
        # In this order, because the witness goes only once the proof is there.
        if has_witness(files, redo_before) or has_proof(files, plan, parameters, redo_before):
            caller.log(f"Partition {files.index} has its proof or its witness already")
            return reused_report(files, "synthesize")
        self._require_share(plan, caller)
        shape = shape_of(plan.statement.proof_type)
        is_small = shape.variables <= _INLINE_VARIABLES
        with (
            host.reserve(sizing.for_synthesis(plan, files, ahead=ahead), caller) as reservation,
            sizing.learning_from_kills(files, reservation),
        ):
            require_room(files.directory, shape.witness_bytes, "the witness")
            order = self._order(reservation, redo_before)
            if inline and is_small:
                report = synthesize(order, GrowthGauge(), None, caller.log, caller.check)
                return_freed_memory()
                return report
            worker = self._start(order, reservation)
            caller.log(f"Synthesizing in {worker.description}")
            return self._follow(worker, caller)

    def _remove(self, worker: Worker) -> None:
        worker.remove()
        self._remove_leavings()

    def _remove_leavings(self) -> None:
        for path in self.files.outcome, self.files.pulse:
            path.unlink(missing_ok=True)

    def _rejoin(self, caller: Caller) -> StepReport | None:
        """Follows a worker whose task has gone. It holds that task's reservation still."""
        worker = self._host.launcher.find(self._name)
        if worker and worker.is_running():
            caller.log(f"Re-attached to {worker.description}")
            try:
                return self._follow(worker, caller)
            except CuzkError as error:
                caller.check()
                if error.permanent or worker.is_running():
                    raise
                caller.log(f"Starting anew, because {error.message}")
            finally:
                self._host.announce()
        if worker:
            worker.remove()
        self._remove_leavings()
        return None

    def _require_share(self, plan: Plan, caller: Caller) -> None:
        self._host.store.pull(self.files.vanilla)
        if not has_share(self.files.vanilla):
            self._host.store.pull(self.files.job.job)
            caller.log(f"Restoring {self.files.vanilla} from the stored job")
            need = sizing.for_plan(self.files.job.job, {"kind": plan.statement.kind})
            with self._host.reserve(need, caller):
                restore_share(self.files, plan)

    def _order(self, reservation: Reservation, redo_before: float) -> SynthesisOrder:
        files = self.files
        return SynthesisOrder(
            host=socket.gethostname(),
            job=files.job.directory,
            partition=files.index,
            redo_before=redo_before,
            threads=usable_threads(),
            grant=reservation.grant,
            outcome=files.outcome,
            pulse=files.pulse,
        )

    def _start(self, order: SynthesisOrder, reservation: Reservation) -> Worker:
        files, launcher = self.files, self._host.launcher
        launcher.share(files.job.directory)
        launcher.share(files.directory)
        return launcher.start(
            WorkerSpec(
                name=self._name,
                role="synthesize",
                order=order.model_dump_json(),
                memory=Allowance(reservation.entry.private_bytes, reservation.entry.cache_bytes),
                writable=(files.directory,),
                read_only=(files.job.directory, reservation.grant.hold.parent),
            )
        )

    def _follow(self, worker: Worker, caller: Caller) -> StepReport:
        pulse = PulseWatch(self.files.pulse, self._host.settings.hang_timeout)
        with Trace(self._host.store, self.files, "synthesize", "cpu") as trace:
            return self._outcome(Vigil(worker, pulse, trace), caller)

    def _outcome(self, vigil: Vigil, caller: Caller) -> StepReport:
        """It is what the worker left in its file, whatever became of its log."""
        worker = vigil.worker
        relay, inspected_at = LogRelay(worker, caller.log), time.monotonic()
        while not self.files.outcome.exists():
            had_ended = relay.has_ended
            relay.relay(_POLL_SECONDS)
            caller.check()
            if relay.has_ended != had_ended or time.monotonic() - inspected_at > _INSPECT_SECONDS:
                inspected_at = time.monotonic()
                with suppress(LaunchError):  # With the engine away, the pulse still tells.
                    if not worker.is_running():
                        break
            try:
                vigil.require_pulse()
            except LaunchError:
                self._remove(worker)
                raise
        relay.finish(caller.check)
        try:
            outcome = Message()
            with suppress(FileNotFoundError, ValidationError):
                outcome = Message.model_validate_json(self.files.outcome.read_bytes())
            outcome.raise_if_failed()
            if outcome.report is None:
                raise vigil.death()
            return outcome.report
        finally:
            self._remove(worker)


def _place(host: Host) -> str:
    return short_digest(host.launcher.home, host.settings.store)
