"""The code that a worker image holds, and a digest by which a stale image is known."""

import hashlib
from functools import cache
from pathlib import Path

from airflow_provider_cuzk import _native

PACKAGE = Path(__file__).parent.parent

_RUNNER_PACKAGES = (
    "runner",
    "resources",
    "jobs",
    "filecoin",
    "groth16",
    "backends",
    "settings",
    "utils",
)
_RUNNER_MODULES = ("__init__", "errors")


def runner_sources() -> list[Path]:
    sources = [PACKAGE / f"{name}.py" for name in _RUNNER_MODULES]
    return sources + [path for name in _RUNNER_PACKAGES for path in (PACKAGE / name).rglob("*.py")]


def kernel_files() -> list[Path]:
    return [*(PACKAGE / "backends/cuda/kernels").glob("*.cu*"), Path(_native.__file__)]


@cache
def runner_digest() -> str:
    """Of our own code alone, so that every host with this build of the provider agrees on it."""
    hasher = hashlib.sha256()
    for path in sorted([*runner_sources(), *kernel_files()]):
        with path.open("rb") as file:
            hasher.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()
