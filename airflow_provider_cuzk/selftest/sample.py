"""Proves a fresh sample under the user's own parameters, by the path that real jobs take."""

import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from airflow_provider_cuzk.errors import CuzkError, LaunchError, ParametersError
from airflow_provider_cuzk.filecoin.digests import Progress
from airflow_provider_cuzk.filecoin.parameters import ParameterSet, parameter_sets
from airflow_provider_cuzk.jobs.sample import sample_job
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.launch.engine import Engine
from airflow_provider_cuzk.resources.shapes import shape_of
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.units import MiB

Log = Callable[[str], None]


def cheapest_set(directory: Path, kind: Kind | None, size: str | None) -> ParameterSet | None:
    """Whole sets go before broken ones, and official ones before the rest."""

    def rank(parameters: ParameterSet) -> tuple[bool, bool, int]:
        cost = shape_of(parameters.proof_type).srs_bytes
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
    settings: Settings, parameters: ParameterSet, say: Log, warn: Log, progress: Progress
) -> dict[str, Any]:
    """A failure is part of the report."""
    proof_type, started = parameters.proof_type, time.monotonic()
    report: dict[str, Any] = {"kind": proof_type.kind, "size": proof_type.size}
    try:
        parameters.require_provable(
            settings.allow_dev_parameters, settings.digests, progress=progress
        )
        settings.home.mkdir(parents=True, exist_ok=True)
        # Not in /tmp, which may be memory, or a directory that the Docker engine does not see.
        with tempfile.TemporaryDirectory(prefix="selftest-", dir=settings.home) as scratch:
            own = replace(settings, store=Path(scratch))
            report |= _prove(own, parameters, say, warn, progress)
    except CuzkError as error:
        report |= {"verified": False, "error": str(error)}
    return report | {"seconds": round(time.monotonic() - started, 1)}


def _prove(
    settings: Settings, parameters: ParameterSet, say: Log, warn: Log, progress: Progress
) -> dict[str, Any]:
    proof_type, source = parameters.proof_type, settings.store / "sample.json"
    with progress(f"Making a sample of {proof_type}", None):
        source.write_text(sample_job(proof_type, sparse=proof_type.sector_size > MiB).encode())
    lines: list[str] = []
    engine = Engine(settings, lines.append, warn, waiting=say)
    try:
        plan = engine.plan(source, {})
        with progress(f"Proving {proof_type}", 2 * plan.partitions) as advance:
            result = engine.finish(plan, advance=lambda: advance(1))
    except LaunchError:
        say("\n".join(lines[-20:]))
        raise
    finally:
        engine.retire_own_provers()
    return result.model_dump(include={"verified", "parameters", "device"})


def verdict(report: dict[str, Any]) -> str:
    name = f"{report['kind']} at {report['size']}"
    if not report["verified"]:
        return f"{name}: FAILED: {report['error']}"
    text = f"{name}: proved on {report['device']}, and verified under "
    if report["parameters"] == "official":
        return f"{text}the official parameters"
    return f"{text}development parameters, which the chain would reject"
