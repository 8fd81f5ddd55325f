"""Stops Airflow's components with all that they started, also after their starter was killed."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from airflow_provider_cuzk.utils.files import atomic_write
from airflow_provider_cuzk.utils.processes import ProcessId

_RECORD = "components.json"
_STOP_SECONDS = 8


def record(directory: Path, pids: Iterable[int]) -> None:
    """Notes the heads of the trees, for `stop_recorded` to stop should this process be killed."""
    atomic_write(directory / _RECORD, json.dumps(list(map(ProcessId.of, pids))), durable=False)


def stop_recorded(directory: Path) -> None:
    heads = []
    with suppress(FileNotFoundError, ValueError):
        heads = [ProcessId(*each) for each in json.loads((directory / _RECORD).read_bytes())]
    stop(head.pid for head in heads if head.find())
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
