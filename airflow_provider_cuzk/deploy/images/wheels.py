"""Downloads wheels with the host's pip, for an image that may have another Python."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from airflow_provider_cuzk.errors import LaunchError


def download(requirements: list[str], python: str, directory: Path) -> None:
    """With all that they need. `python` is a full version, such as 3.11.2."""
    tries = [requirements]
    if Version(python).release[:2] < sys.version_info[:2]:
        # What is installed here may have dropped the base's older Python.
        tries.append([each.replace("==", "<=") for each in requirements])
    _pip([["pip", *each] for each in tries], python, directory)
    # pip picks wheels for that Python, but judges their dependencies' markers by its own.
    while lacking := _lacking(requirements, python, directory):
        _pip([["--no-deps", *lacking]], python, directory)


def _lacking(requirements: list[str], python: str, directory: Path) -> list[str]:
    wheels = metadata.distributions(path=[str(path) for path in directory.glob("*.whl")])
    needs = {canonicalize_name(wheel.name): wheel.requires or [] for wheel in wheels}
    place = {"python_full_version": python, "python_version": ".".join(python.split(".")[:2])}
    seen, lacking, pending = set(), set(), [Requirement(each) for each in requirements]
    while pending:
        wanted = pending.pop()
        if (name := canonicalize_name(wanted.name)) not in needs:
            lacking.add(f"{name}{wanted.specifier}")
            continue
        for extra in (each for each in ("", *wanted.extras) if (name, each) not in seen):
            seen.add((name, extra))
            listed, here = map(Requirement, needs[name]), {"extra": extra, **place}
            pending += [each for each in listed if not each.marker or each.marker.evaluate(here)]
    return sorted(lacking)


def _pip(tries: list[list[str]], python: str, directory: Path) -> None:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += ["--python-version", python, "--dest", str(directory)]
    for arguments in tries:
        done = subprocess.run([*command, *arguments], capture_output=True, check=False)
        if done.returncode == 0:
            return
    detail = done.stderr.decode(errors="replace").strip()[-1000:]
    raise LaunchError(f"pip could not download wheels for Python {python}:\n{detail}")
