"""The four steps, each started where it belongs. Operators and the command both come here."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import cached_property
from pathlib import Path

from airflow_provider_cuzk.errors import BadInputError, MissingWitnessError
from airflow_provider_cuzk.jobs.inputs import Flags
from airflow_provider_cuzk.jobs.records import Plan, Result, StepReport
from airflow_provider_cuzk.jobs.store import JobFiles, PartitionFiles
from airflow_provider_cuzk.launch.base import Launcher
from airflow_provider_cuzk.launch.cancellation import Cancellation
from airflow_provider_cuzk.launch.choose import choose_launcher
from airflow_provider_cuzk.launch.resident import ResidentProver
from airflow_provider_cuzk.launch.synthesis import run_synthesis
from airflow_provider_cuzk.resources import estimates
from airflow_provider_cuzk.runner import assembly, planning
from airflow_provider_cuzk.runner.partition import (
    Log,
    has_witness,
    planned_parameters,
    stored_report,
    verified_proof,
)
from airflow_provider_cuzk.runner.protocol import ProveRequest
from airflow_provider_cuzk.settings import Settings


class Engine:
    """`job` is always a job's id or its URI in the store."""

    def __init__(self, settings: Settings, log: Log, warn: Log) -> None:
        self.settings = settings
        self._log, self._warn = log, warn
        self._cancellation = Cancellation()

    @cached_property
    def _launcher(self) -> Launcher:
        return choose_launcher(self.settings, self._warn)

    @cached_property
    def prover(self) -> ResidentProver:
        return ResidentProver(self.settings, self._launcher, "cpu")

    def files(self, job: str) -> JobFiles:
        return JobFiles.in_store(self.settings.store, job)

    def cancel(self) -> None:
        self._cancellation.request()

    def retire_own_provers(self) -> None:
        """For callers that must leave nothing running. Other callers' work is not disturbed."""
        if "prover" in vars(self) and self.prover.started_here:
            self.prover.retire()

    def plan(self, location: str | Path, flags: Flags) -> Plan:
        plan = planning.plan(self.settings, location, flags)
        self._log(f"Job {plan.job_id}: {plan.statement.proof_type}, {plan.partitions} partition(s)")
        if plan.parameters == "development":
            self._warn("These are development parameters: the chain would reject the proof")
        self._cancellation.check()
        return plan

    def synthesize(self, job: str, partition: int, *, force: bool = False) -> StepReport:
        files, plan = self._partition(job, partition)
        if not force and (self._is_proved(files, plan) or has_witness(files)):
            self._log(f"Partition {partition} has its proof or its witness already")
            return stored_report(files, "synthesize", reused=True)
        return self._synthesize(files, plan, force)

    def prove(self, job: str, partition: int, *, force: bool = False) -> StepReport:
        files, plan = self._partition(job, partition)
        if not force and self._is_proved(files, plan):
            self._log(f"Partition {partition} has a stored proof that verifies")
            return stored_report(files, "prove", reused=True)
        try:
            return self._prove(files, plan, force)
        except MissingWitnessError as error:
            self._log(f"Synthesizing again, because {error}")
        self._synthesize(files, plan, force=False)
        return self._prove(files, plan, force)

    def assemble(self, job: str) -> Result:
        result = assembly.assemble(self.settings, self.files(job))
        self._log(f"Filecoin's verifier accepts {self.files(job).proof}")
        self._cancellation.check()
        return result

    def finish(
        self, plan: Plan, *, force: bool = False, advance: Callable[[], None] = lambda: None
    ) -> Result:
        """Every step after the plan, with no scheduler. `advance` hears of each one done."""
        synthesizing = threading.Lock()

        def partition(index: int) -> None:
            with synthesizing:
                self.synthesize(plan.job_id, index, force=force)
            advance()
            self.prove(plan.job_id, index, force=force)
            advance()

        _ = self.prover  # Made before the threads, which would each make their own.
        # One more than the prover takes, so that the next witness is ready in time.
        with ThreadPoolExecutor(self.settings.pipelines_per_gpu + 1) as pool:
            futures = [pool.submit(partition, index) for index in range(plan.partitions)]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.cancel()
                raise
        return self.assemble(plan.job_id)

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

    def _shape(self, plan: Plan) -> estimates.Shape:
        key = planned_parameters(plan, self.settings.parameter_cache).proving_key()
        return estimates.Shape.of(plan.statement.kind, key)

    def _synthesize(self, files: PartitionFiles, plan: Plan, force: bool) -> StepReport:
        return run_synthesis(
            self._launcher,
            files,
            memory_bytes=estimates.synthesis_bytes(self._shape(plan), files.job.job.stat().st_size),
            force=force,
            cancellation=self._cancellation,
            log=self._log,
        )

    def _prove(self, files: PartitionFiles, plan: Plan, force: bool) -> StepReport:
        shape = self._shape(plan)
        pipelines = self.settings.pipelines_per_gpu * estimates.proving_bytes(shape)
        request = ProveRequest(
            job=files.job.directory,
            partition=files.index,
            force=force,
            urgency=plan.statement.kind.urgency,
        )
        self._launcher.share(files.job.directory)
        memory_bytes = estimates.RUNNER_BYTES + pipelines + shape.parameter_bytes
        return self.prover.prove(request, memory_bytes, self._cancellation, self._log)
