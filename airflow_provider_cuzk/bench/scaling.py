"""Whether the CPU's kernels make good use of their threads: one process against one for each."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.backends.base import GENERATOR, Group, Points, scalar_bytes
from airflow_provider_cuzk.backends.cpu import CpuBackend
from airflow_provider_cuzk.backends.moduli import R
from airflow_provider_cuzk.errors import CuzkError

KERNELS = ("ntt", "msm")

_DISTINCT_POINTS = 1 << 16


def measure(threads: int, log_size: int, kernels: str, rounds: int) -> dict[str, dict[str, float]]:
    """Times a call of each kernel: with the threads in one process, and with a process for each."""
    with ExitStack() as running:

        def start(own_threads: int) -> subprocess.Popen[str]:
            return running.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(log_size), kernels],
                    env=os.environ | {"RAYON_NUM_THREADS": str(own_threads)},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )

        teams = {"threads": [start(threads)], "processes": [start(1) for _ in range(threads)]}
        for team in teams.values():
            _seconds_per_call(team, "ntt")  # All are ready after this.
        results = {}
        for name in KERNELS:
            times = [
                {key: _seconds_per_call(team, name) for key, team in teams.items()}
                for _ in range(rounds)
            ]
            results[name] = {key: statistics.median(each[key] for each in times) for key in teams}
        return results


def _seconds_per_call(team: list[subprocess.Popen[str]], name: str) -> float:
    for member in team:
        print(name, file=member.stdin, flush=True)
    answers = [member.stdout.readline() if member.stdout else "" for member in team]
    if not all(answers):
        raise CuzkError("a process of the benchmark ended early")
    return 1 / sum(1 / float(answer) for answer in answers)


def _serve(log_size: int, kernels: str) -> None:
    backend, scalars = CpuBackend(kernels), np.empty((1 << log_size, 4), np.uint64)
    _native.powers(scalars, scalar_bytes(1), scalar_bytes(pow(GENERATOR, -1, R)))
    distinct = scalars[:_DISTINCT_POINTS]
    multiples = backend.fixed_base(Group.G1, len(distinct)).multiply(distinct)
    points = Points(
        Group.G1, np.tile(np.frombuffer(multiples, np.uint8), len(scalars) // len(distinct))
    )
    for line in sys.stdin:
        started = time.perf_counter()
        if line.strip() == "msm":
            backend.msm(points, scalars)
        else:
            backend.evaluate(scalars, GENERATOR)
        print(time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]), sys.argv[2])
