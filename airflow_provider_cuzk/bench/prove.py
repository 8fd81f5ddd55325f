"""Our prover beside the stock one: whole commands, interleaved, each in a fresh process."""

import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from airflow_provider_cuzk.backends.cpu import choose_kernels
from airflow_provider_cuzk.bench.floors import floors
from airflow_provider_cuzk.bench.memory import peaks_of_children
from airflow_provider_cuzk.bench.occupancy import occupancy
from airflow_provider_cuzk.bench.synthesis import witness_of
from airflow_provider_cuzk.errors import CuzkError, InvalidProofError
from airflow_provider_cuzk.filecoin import stock
from airflow_provider_cuzk.filecoin.circuits import load_circuit
from airflow_provider_cuzk.filecoin.parameters.files import ParameterSet
from airflow_provider_cuzk.jobs.job import Job
from airflow_provider_cuzk.jobs.records import Result
from airflow_provider_cuzk.settings import SECTION, Settings, variable_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    ours: list[float]
    stock: list[float]
    stages: dict[str, float]
    """Medians of our stages, summed over the partitions."""
    floors: dict[str, float]
    memory: dict[str, dict[str, float]]
    """For each side, the medians of the peaks of all its processes together."""

    @property
    def speedup(self) -> float:
        return statistics.median(self.stock) / statistics.median(self.ours)


def compare(settings: Settings, job: Job, rounds: int) -> Comparison:
    """Both start warm: the parameters are in the page cache, and our circuit is compiled."""
    proof_type = job.statement.proof_type
    parameters = ParameterSet(settings.parameter_cache, proof_type)
    parameters.require_provable(settings.allow_dev_parameters, settings.digests)
    with witness_of(job) as (witness, _):
        circuit = load_circuit(proof_type, settings.circuits)
        least = floors(circuit, witness, choose_kernels(settings.cpu_kernels))
    _read_through(parameters.params_path)
    seconds: dict[str, list[float]] = {"ours": [], "stock": []}
    peaks: dict[str, list[dict[str, int]]] = {"ours": [], "stock": []}
    results = []
    for number in range(rounds):
        for side in ("ours", "stock") if number % 2 == 0 else ("stock", "ours"):
            started = time.perf_counter()
            with peaks_of_children() as peak:
                if side == "ours":
                    proof, result = _prove_ours(settings, job)
                    results.append(result)
                else:
                    proof = stock.prove(job.statement, job.vanilla, settings.parameter_cache)
            peaks[side].append(peak)
            seconds[side].append(time.perf_counter() - started)
            if not stock.verify(job.statement, proof, settings.parameter_cache):
                raise InvalidProofError(f"in the benchmark, a proof from {side} does not verify")
            log.info(
                f"{proof_type}, round {number + 1}, {side}: {seconds[side][-1]:.2f} s, verified"
            )
    return Comparison(
        seconds["ours"],
        seconds["stock"],
        _median_stages(results),
        {stage: each * job.statement.partitions for stage, each in least.items()},
        {
            side: {name: statistics.median(each[name] for each in own) for name in own[0]}
            for side, own in peaks.items()
        },
    )


def _read_through(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(1 << 24):
            pass


def _prove_ours(settings: Settings, job: Job) -> tuple[bytes, Result]:
    """An empty store, so nothing is reused and a prover must start."""
    with tempfile.TemporaryDirectory(prefix="cuzk-bench-") as scratch:
        source, out = Path(scratch, "job.json"), Path(scratch, "proof.bin")
        source.write_text(job.encode())
        options = {
            "home": settings.home,
            "store": Path(scratch, "store"),
            "parameter_cache": settings.parameter_cache,
            "allow_dev_parameters": settings.allow_dev_parameters,
            "launcher": settings.launcher,
            "image": settings.image,
            "backend": "cpu",
            "gpus": "cpu",
            "cpu_kernels": settings.cpu_kernels,
        }
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "airflow_provider_cuzk",
                "prove",
                source,
                "--out",
                out,
                "--json",
            ],
            env=os.environ | {variable_name(SECTION, k): str(v) for k, v in options.items()},
            capture_output=True,
            check=False,
        )
        if done.returncode != 0:
            raise CuzkError(f"our prover failed: {done.stderr.decode(errors='replace').strip()}")
        return out.read_bytes(), Result.model_validate_json(done.stdout)


def _median_stages(results: list[Result]) -> dict[str, float]:
    rounds = [_stages(result) for result in results]
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def _stages(result: Result) -> dict[str, float]:
    """Partitions that run side by side share the cores, so that time must count once."""
    summed = sum(report.seconds for report in result.reports if report.step == "prove")
    share = occupancy(result.reports, 1).busy_seconds / summed
    totals: dict[str, float] = defaultdict(float)
    for report in result.reports:
        for name, seconds in report.stages.items():
            totals[name] += seconds * (share if report.step == "prove" else 1)
    return totals
