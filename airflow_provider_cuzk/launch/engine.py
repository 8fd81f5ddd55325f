"""The four steps, each admitted and started. Operators and the command both come here."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from pathlib import Path

from airflow_provider_cuzk.errors import (
    BadInputError,
    DeviceFaultError,
    InvalidProofError,
    MissingWitnessError,
)
from airflow_provider_cuzk.filecoin.parameters import ParameterSet
from airflow_provider_cuzk.filecoin.proof_types import ProofType
from airflow_provider_cuzk.files import publish
from airflow_provider_cuzk.jobs.inputs import Flags
from airflow_provider_cuzk.jobs.records import Plan, Result, StepReport
from airflow_provider_cuzk.jobs.store import JobFiles, PartitionFiles
from airflow_provider_cuzk.launch import sizing
from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.launch.host import Host, Reservation
from airflow_provider_cuzk.launch.resident import ResidentProver
from airflow_provider_cuzk.launch.synthesis import run_synthesis
from airflow_provider_cuzk.resources.cgroups import usable_threads
from airflow_provider_cuzk.resources.monitor import GrowthGauge
from airflow_provider_cuzk.resources.needs import Need
from airflow_provider_cuzk.runner import assembly, planning
from airflow_provider_cuzk.runner.partition import (
    Log,
    has_witness,
    planned_parameters,
    stored_report,
    verified_proof,
)
from airflow_provider_cuzk.runner.protocol import PreloadRequest, ProveRequest
from airflow_provider_cuzk.runner.reporting import Measurement
from airflow_provider_cuzk.settings import Settings


class Engine:
    """`job` is always a job's id or its URI in the store."""

    def __init__(self, settings: Settings, log: Log, warn: Log) -> None:
        self.settings = settings
        self.host = Host(settings, warn)
        self._log = log
        self._cancellation = Cancellation()
        self._provers: dict[str, ResidentProver] = {}

    def files(self, job: str) -> JobFiles:
        return JobFiles.in_store(self.settings.store, job)

    def cancel(self) -> None:
        self._cancellation.request()

    def retire_own_provers(self) -> None:
        """For callers that must leave nothing running. Other callers' work is not disturbed."""
        for prover in self._provers.values():
            if prover.started_here:
                prover.retire()

    def plan(self, location: str | Path, flags: Flags) -> Plan:
        with (
            self._reserve(sizing.for_plan(location, flags)) as reservation,
            Measurement(reservation.grant, GrowthGauge(), self._log) as measured,
        ):
            plan = planning.plan(self.settings, location, flags)
        files = self.files(plan.job_id)
        publish(files.report("plan"), measured.report("plan").model_dump_json())
        self._log(f"Job {plan.job_id}: {plan.statement.proof_type}, {plan.partitions} partition(s)")
        if plan.parameters == "development":
            self.host.warn("These are development parameters: the chain would reject the proof")
        self.host.fit(sizing.for_proof(self.host, plan, files.partition(0)))
        self.host.fit(sizing.for_synthesis(plan, files.partition(0), ahead=True))
        self.host.fit(sizing.for_assembly(plan))
        self._cancellation.check()
        return plan

    def synthesize(
        self, job: str, partition: int, *, force: bool = False, ahead: bool = True
    ) -> StepReport:
        files, plan = self._partition(job, partition)
        if not force and (self._is_proved(files, plan) or has_witness(files)):
            self._log(f"Partition {partition} has its proof or its witness already")
            return stored_report(files, "synthesize", reused=True)
        with (
            self._reserve(sizing.for_synthesis(plan, files, ahead=ahead)) as reservation,
            sizing.learning_from_kills(files, reservation),
        ):
            return run_synthesis(
                self.host.launcher,
                files,
                reservation=reservation,
                force=force,
                cancellation=self._cancellation,
                log=self._log,
            )

    def prove(self, job: str, partition: int, *, force: bool = False) -> StepReport:
        files, plan = self._partition(job, partition)
        if not force and self._is_proved(files, plan):
            self._log(f"Partition {partition} has a stored proof that verifies")
            return stored_report(files, "prove", reused=True)
        try:
            return self._prove(files, plan, force)
        except MissingWitnessError as error:
            self._log(f"Synthesizing again, because {error}")
        self.synthesize(job, partition, force=True, ahead=False)
        return self._prove(files, plan, force)

    def assemble(self, job: str) -> Result:
        files = self.files(job)
        with self._reserve(sizing.for_assembly(files.read_plan())) as reservation:
            result = assembly.assemble(self.settings, files, reservation.grant, self._log)
        self._log(f"Filecoin's verifier accepts {files.proof}")
        self._cancellation.check()
        return result

    def finish(
        self, plan: Plan, *, force: bool = False, advance: Callable[[], None] = lambda: None
    ) -> Result:
        """Every step after the plan, with no scheduler. `advance` hears of each one done."""
        syntheses = max(1, usable_threads() // 2)
        synthesizing = threading.Semaphore(syntheses)

        def partition(index: int) -> None:
            with synthesizing:
                self.synthesize(plan.job_id, index, force=force, ahead=False)
            advance()
            self.prove(plan.job_id, index, force=force)
            advance()

        # The number of threads is what bounds the witnesses made ahead.
        with ThreadPoolExecutor(self.host.slots + syntheses) as pool:
            futures = [pool.submit(partition, index) for index in range(plan.partitions)]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.cancel()
                raise
        return self.assemble(plan.job_id)

    def preload(self, proof_type: ProofType) -> None:
        """Has a prover compile the circuit and load the SRS, so that it pays for the pages."""
        parameters = ParameterSet(self.settings.parameter_cache, proof_type)
        parameters.require_provable(self.settings.allow_dev_parameters, self.settings.digests)
        with self._reserve(sizing.for_preload(self.host, proof_type)) as reservation:
            request = PreloadRequest(
                kind=proof_type.kind, size=proof_type.size, grant=reservation.grant
            )
            self._prover(reservation).ask(request, self._cancellation, self._log)

    def _reserve(self, need: Need) -> AbstractContextManager[Reservation]:
        return self.host.reserve(need, self._cancellation, self._log)

    def _prover(self, reservation: Reservation) -> ResidentProver:
        device = self.host.devices[str(reservation.entry.device)]
        return self._provers.setdefault(device.name, ResidentProver(self.host, device))

    def _partition(self, job: str, index: int) -> tuple[PartitionFiles, Plan]:
        self._cancellation.check()
        plan = self.files(job).read_plan()
        if index not in range(plan.partitions):
            raise BadInputError(f"job {plan.job_id} has no partition {index!r}")
        files = self.files(job).partition(index)
        files.directory.mkdir(exist_ok=True)
        return files, plan

    def _is_proved(self, files: PartitionFiles, plan: Plan) -> bool:
        parameters = planned_parameters(plan, self.settings.parameter_cache)
        return verified_proof(files, plan, parameters) is not None

    def _prove(self, files: PartitionFiles, plan: Plan, force: bool) -> StepReport:
        self.host.launcher.share(files.job.directory)
        with (
            self._reserve(sizing.for_proof(self.host, plan, files)) as reservation,
            sizing.learning_from_kills(files, reservation),
        ):
            device = str(reservation.entry.device)
            request = ProveRequest(
                job=files.job.directory, partition=files.index, force=force, grant=reservation.grant
            )
            try:
                report = (
                    self._prover(reservation).ask(request, self._cancellation, self._log).report
                )
            except (InvalidProofError, DeviceFaultError) as error:
                if self.host.roster.note_bad_proof(device, error.message).status == "faulty":
                    self.host.warn(f"{device} gave repeated bad proofs, and is now out of use")
                raise
        assert report
        if not report.reused:
            self.host.roster.note_good_proof(device)
        return report
