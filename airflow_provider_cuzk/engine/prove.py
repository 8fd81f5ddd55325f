"""One partition's proof, from the outside: handed to a device's prover, or found there."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from airflow_provider_cuzk.engine import sizing
from airflow_provider_cuzk.engine.cancellation import StepContext
from airflow_provider_cuzk.engine.host import Host
from airflow_provider_cuzk.engine.prover_client import ResidentProver
from airflow_provider_cuzk.engine.step import leading
from airflow_provider_cuzk.engine.synthesize import Synthesis
from airflow_provider_cuzk.errors import (
    CuzkError,
    DeviceFaultError,
    HungError,
    InvalidProofError,
    LaunchError,
    MissingWitnessError,
    UnusableDeviceError,
)
from airflow_provider_cuzk.filecoin.circuits import circuit_path
from airflow_provider_cuzk.filecoin.dimensions import dimensions_of
from airflow_provider_cuzk.jobs.files import PartitionFiles
from airflow_provider_cuzk.jobs.records import Plan, StepReport
from airflow_provider_cuzk.launchers.trace import Trace
from airflow_provider_cuzk.resources.budget import ResourceRequest
from airflow_provider_cuzk.runner.heartbeat import last_heartbeat
from airflow_provider_cuzk.runner.partition import has_proof, planned_parameters, reused_report
from airflow_provider_cuzk.runner.protocol import AttachRequest, CancelRequest, ProveRequest
from airflow_provider_cuzk.utils.files import require_room


class Proving:
    def __init__(
        self,
        host: Host,
        provers: Mapping[str, ResidentProver],
        files: PartitionFiles,
        simulated_seconds: float | None = None,
    ) -> None:
        self._simulated_seconds = simulated_seconds
        self._host, self._provers, self._files = host, provers, files
        self._last_device = ""

    def run(self, plan: Plan, context: StepContext, *, redo_before: float) -> StepReport:
        store, files = self._host.store, self._files
        with leading(files, "prove", context, self.stop):
            report = self._rejoin(context) or self._make(plan, context, redo_before)
            store.push(*files.products)
            if store.is_working_copy:  # The prover has removed only this host's.
                with suppress(CuzkError):  # It expires in any case.
                    store.remove(files.witness)
            return report

    def stop(self) -> None:
        """Not all stages can be interrupted, but a prover with nothing else to do can be killed."""
        request = CancelRequest(job=self._files.job.directory, partition=self._files.index)
        for device in self._busy_devices():
            self._provers[device].cancel(request)
        for device, is_shared in self._busy_devices().items():
            if is_shared:
                raise LaunchError(f"the prover of {device} drops it when its present stage ends")
            self._provers[device].kill()
        self._host.announce()

    def _make(self, plan: Plan, context: StepContext, redo_before: float) -> StepReport:
        host, files = self._host, self._files
        parameters = planned_parameters(plan, host.settings.parameter_cache)
        if has_proof(files, plan, parameters, redo_before):
            context.log(f"Partition {files.index} has a stored proof that verifies")
            return reused_report(files, "prove")
        host.store.pull(files.witness)
        try:
            return self._start(plan, context, redo_before)
        except MissingWitnessError as error:
            context.log(f"Synthesizing again, because {error}")
        Synthesis(host, files).run(plan, context, redo_before=redo_before, ahead=False)
        return self._start(plan, context, redo_before)

    def _trace(self, device: str) -> Trace:
        return Trace(self._host.store, self._files, "prove", device)

    def _busy_devices(self) -> dict[str, bool]:
        """Those with a reservation for this partition, and whether they have others too."""
        granted, ours = self._host.ledger.review().granted, str(self._files.directory)
        return {
            device: any(each.device == device and each.partition != ours for each in granted)
            for device in self._provers
            if any(each.device == device and each.partition == ours for each in granted)
        }

    def _watch_provers(self, context: StepContext) -> Callable[[], None]:
        """One that hangs after its tasks have gone would keep their reservations for ever."""
        watches = {device: prover.watch_heartbeat() for device, prover in self._provers.items()}

        def kill_the_hung() -> None:
            for device, watch in watches.items():
                if watch.has_stopped():
                    prover = self._provers[device]
                    watches[device] = prover.watch_heartbeat()
                    if watch.beat and last_heartbeat(prover.heartbeat) and prover.kill():
                        cause = f"{prover.name} made no progress, so it was killed"
                        context.log(cause)
                        self._host.health.note_failure(device, cause)

        return kill_the_hung

    def _rejoin(self, context: StepContext) -> StepReport | None:
        request = AttachRequest(job=self._files.job.directory, partition=self._files.index)
        for device in self._busy_devices():
            try:
                with self._judging(device), self._trace(device) as trace:
                    outcome = self._provers[device].attach(request, context, trace)
                if outcome:
                    self._host.health.note_good_proof(device)
                    return outcome.report
            except CuzkError as error:
                context.check()
                if error.permanent:
                    raise
                context.log(f"Starting anew, because {error.message}")
            finally:
                self._host.announce()
        return None

    def _start(self, plan: Plan, context: StepContext, redo_before: float) -> StepReport:
        """Work that a device gets wrong moves to the next, which costs none of the task's tries."""
        size_up = sizing.for_proof if self._simulated_seconds is None else sizing.for_simulation
        resources = size_up(self._host, plan, self._files)
        while True:
            try:
                return self._prove_on_one(resources, plan, context, redo_before)
            except (InvalidProofError, DeviceFaultError) as error:
                passed_over = {self._last_device, *self._host.health.out_of_use()}
                others = {
                    k: count for k, count in resources.pipelines.items() if k not in passed_over
                }
                if not others:
                    raise
                context.log(f"Moving to another device, because {error.message}")
                resources = replace(resources, pipelines=others)

    def _prove_on_one(
        self, resources: ResourceRequest, plan: Plan, context: StepContext, redo_before: float
    ) -> StepReport:
        host, files, proof_type = self._host, self._files, plan.statement.proof_type
        with (
            host.reserve(resources, context, self._watch_provers(context)) as reservation,
            sizing.learning_from_kills(files, reservation),
        ):
            require_room(files.directory, 0, "the proof")
            if not circuit_path(proof_type, host.settings.circuits).exists():
                size = dimensions_of(proof_type).circuit_bytes
                require_room(host.settings.circuits, size, "the compiled circuit")
            host.launcher.grant_access(files.job.directory)
            host.launcher.grant_access(files.directory)
            request = ProveRequest(
                job=files.job.directory,
                partition=files.index,
                redo_before=redo_before,
                grant=reservation.grant,
                simulated_seconds=self._simulated_seconds,
            )
            device = self._last_device = str(reservation.entry.device)
            with self._judging(device), self._trace(device) as trace:
                report = self._provers[device].ask(request, context, trace).report
        assert report
        if not report.reused and self._simulated_seconds is None:
            host.health.note_good_proof(device)
        return report

    @contextmanager
    def _judging(self, device: str) -> Iterator[None]:
        try:
            yield
        except HungError as error:
            self._host.health.note_failure(device, error.message)
            raise
        except UnusableDeviceError as error:
            self._host.health.condemn(device, error.message)
            self._host.warn(f"{device} is now out of use: {error.message}")
            raise
        except (InvalidProofError, DeviceFaultError) as error:
            device_state = self._host.health.note_bad_proof(
                device, self._files.job.id, error.message
            )
            if device_state.status == "faulty":
                self._host.warn(f"{device} has failed several different jobs, and is out of use")
            raise
