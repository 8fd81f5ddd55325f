"""Starts runner processes, one of them ahead of its spec, so that it imports meanwhile."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from airflow_provider_cuzk.launchers.base import RUNNER_ENVIRONMENT, RUNNER_MODULE

_NEEDED = re.compile(
    r"PATH|HOME|LANG|TZ|TMPDIR|VIRTUAL_ENV|CONDA_PREFIX|(PYTHON|LC_|LD_|CUDA_|CUPY_|RUST_|RAYON_).*"
)
"""A runner outlives its task and reads others' input, so it gets none of the task's secrets."""

_spares: list[subprocess.Popen[bytes]] = []


def keep_one_ready(home: Path) -> None:
    """Call it before slow imports of your own. If it gets no spec, it ends with this process."""
    # The home is for whoever reads the list of processes.
    _spares.append(_spawn(["-", str(home)], subprocess.PIPE, subprocess.DEVNULL, {}))


def start(spec: str, log: Path, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    with log.open("wb") as file:
        with suppress(IndexError, BrokenPipeError):
            spare = _spares.pop()
            assert spare.stdin
            with spare.stdin as pipe:
                pipe.write(json.dumps([spec, str(log), environment]).encode())
            return spare
        return _spawn([spec], subprocess.DEVNULL, file.fileno(), environment)


def _spawn(
    arguments: list[str], source: int, output: int, environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    inherited = {name: value for name, value in os.environ.items() if _NEEDED.fullmatch(name)}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", RUNNER_MODULE, *arguments],
        stdin=source,
        stdout=output,
        stderr=output,
        cwd="/",
        env={**inherited, **RUNNER_ENVIRONMENT, **environment},
        # Airflow kills a task's whole process group, and a prover serves many tasks.
        start_new_session=True,
    )
