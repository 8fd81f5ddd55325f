"""Downloads wheels for an image that may have another Python than this host.

uv resolves, because pip judges markers by its own Python. The host's pip downloads.
"""

import ast
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from airflow_provider_cuzk.errors import LaunchError

_PIP_OPTIONS_AS_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
"""The variable that passes each of pip's options to uv, which does not read pip's configuration.

The values may hold passwords, so they are not given as arguments.
"""


def download(requirements: list[str], preferred: list[str], python: str, directory: Path) -> None:
    """Downloads `requirements` and all that they need, for a full Python version such as 3.11.2.

    A pin in `preferred` is kept wherever that Python has a wheel of it.
    """
    target = ["--quiet", "--only-binary=:all:", "--python-version", python]
    with tempfile.TemporaryDirectory(prefix="cuzk-pins-") as scratch:
        wanted, pins = Path(scratch, "wanted.in"), Path(scratch, "pins.txt")
        wanted.write_text("\n".join(["pip", *requirements]))
        pins.write_text("\n".join(preferred))  # uv prefers what its output file already has.
        sources, variables = _pip_sources()
        resolve = ["uv", "pip", "compile", *target, *sources, "--python", sys.executable]
        resolve += ["--no-config", "--no-cache", "--system-certs", "--no-header"]
        _run([*resolve, str(wanted), "--output-file", str(pins)], variables)
        _run(["pip", "download", *target, "--no-deps", "-r", str(pins), "-d", str(directory)], {})


def _pip_sources() -> tuple[list[str], dict[str, str]]:
    """Arguments and variables that make uv look where pip will."""
    listed = dict(line.split("=", 1) for line in _run(["pip", "config", "list"], {}).splitlines())
    options = {
        name.removeprefix(section): ast.literal_eval(value).strip()
        for section in ("global.", "download.", ":env:.")
        for name, value in listed.items()
        if name.startswith(section)
    }
    arguments = ["--index-strategy=unsafe-best-match"]  # As pip does, it looks in every index.
    if options.get("no-index", "").lower() in {"1", "true", "yes", "on"}:
        arguments.append("--no-index")
    links = options.get("find-links", "").split()
    arguments += [f"--find-links={each}" for each in links if "://" in each or Path(each).exists()]
    return arguments, {
        variable: options[name].replace("\n", " ")
        for name, variable in _PIP_OPTIONS_AS_VARIABLES.items()
        if options.get(name)
    }


def _run(command: list[str], variables: Mapping[str, str]) -> str:
    done = subprocess.run(
        [sys.executable, "-m", *command],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        detail = done.stderr.strip()[-1000:]
        raise LaunchError(f"{command[0]} could not get the image's wheels:\n{detail}")
    return done.stdout
