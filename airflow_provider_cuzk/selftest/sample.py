"""Proves a fresh sample under the user's own parameters, by the path that real jobs take."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow_provider_cuzk.engine.engine import Engine
from airflow_provider_cuzk.errors import CuzkError, ParametersError
from airflow_provider_cuzk.filecoin.dimensions import dimensions_of
from airflow_provider_cuzk.filecoin.kinds import Kind
from airflow_provider_cuzk.filecoin.parameters.digests import Progress
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet, parameter_sets
from airflow_provider_cuzk.jobs.job import Job, sample_job
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.units import MiB


def cheapest_set(directory: Path, kind: Kind | None, size: str | None) -> ParameterSet | None:
    """Whole sets go before broken ones, and official ones before the rest."""

    def rank(parameters: ParameterSet) -> tuple[bool, bool, int]:
        cost = dimensions_of(parameters.proof_type).key_bytes
        with suppress(ParametersError):
            parameters.proving_key()
            return False, parameters.vk_origin() != "official", cost
        return True, True, cost

    present = [
        each
        for each in parameter_sets(directory)
        if kind in (None, each.proof_type.kind)
        and size in (None, each.proof_type.size)
        and each.params_path.exists()
    ]
    return min(present, key=rank, default=None)


def prove_sample(
    settings: Settings, parameters: ParameterSet, progress: Progress
) -> dict[str, Any]:
    """A failure is part of the report."""
    proof_type, started = parameters.proof_type, time.monotonic()
    report: dict[str, Any] = {"kind": proof_type.kind, "size": proof_type.size}
    try:
        parameters.require_provable(
            settings.allow_dev_parameters, settings.digests, progress=progress
        )
        with progress(f"Making a sample of {proof_type}", None):
            job = sample_job(proof_type, sparse=proof_type.sector_size > MiB)
        report |= _prove(settings, job, progress)
    except CuzkError as error:
        report |= {"verified": False, "error": str(error)}
    return report | {"seconds": round(time.monotonic() - started, 1)}


def _prove(settings: Settings, job: Job, progress: Progress) -> dict[str, Any]:
    """In the user's own store: with another, a prover at work would have to make way."""
    engine = Engine(settings)
    plan = engine.plan(job)
    try:
        with progress(f"Proving {plan.statement.proof_type}", 2 * plan.partitions) as advance:
            result = engine.finish(plan, advance=lambda: advance(1))
    finally:
        engine.retire_own_provers()
        shutil.rmtree(engine.files(plan.job_id).directory, ignore_errors=True)
    return result.model_dump(include={"verified", "parameters", "device"})


def verdict(report: dict[str, Any]) -> str:
    name = f"{report['kind']} at {report['size']}"
    if not report["verified"]:
        return f"{name}: FAILED: {report['error']}"
    text = f"{name}: proved on {report['device']}, and verified under "
    if report["parameters"] == "official":
        return f"{text}the official parameters"
    return f"{text}development parameters, which the chain would reject"
