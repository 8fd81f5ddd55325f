"""Stops Airflow's components with all that they started, also after their starter was killed."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from airflow_provider_cuzk.utils.files import atomic_write

_RECORD = "components.json"
_STOP_SECONDS = 8


def record(directory: Path, pids: Iterable[int]) -> None:
    """With their start times, since a later process may get the same id."""
    heads = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            heads.append((pid, psutil.Process(pid).create_time()))
    atomic_write(directory / _RECORD, json.dumps(heads), durable=False)


def stop_recorded(directory: Path) -> None:
    heads, running = [], []
    with suppress(FileNotFoundError, ValueError):
        heads = json.loads((directory / _RECORD).read_bytes())
    for pid, started_at in heads:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).create_time() == started_at:
                running.append(pid)
    stop(running)
    (directory / _RECORD).unlink(missing_ok=True)


def stop(pids: Iterable[int]) -> None:
    tree: list[psutil.Process] = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            tree += [parent, *parent.children(recursive=True)]
    # All of them, so that running tasks get their `on_kill`.
    for member in tree:
        with suppress(psutil.NoSuchProcess):
            member.terminate()
    for survivor in psutil.wait_procs(tree, timeout=_STOP_SECONDS)[1]:
        with suppress(psutil.NoSuchProcess):
            survivor.kill()
