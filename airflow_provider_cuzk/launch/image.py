"""Builds the worker image from the installed package."""

import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from docker import DockerClient
from docker.errors import ImageNotFound

from airflow_provider_cuzk import __version__, _native
from airflow_provider_cuzk.errors import LaunchError
from airflow_provider_cuzk.launch.base_image import obtain_base
from airflow_provider_cuzk.launch.containers import connect_engine, engine_errors
from airflow_provider_cuzk.runner.partition import Log

CONTENT_LABEL = "airflow-cuzk.content"
VERSION_LABEL = "airflow-cuzk.version"

_PACKAGE = Path(__file__).parent.parent
_DOCKERFILE = _PACKAGE / "images" / "worker.Dockerfile"
_RUNNER_PACKAGES = ("runner", "resources", "jobs", "filecoin", "groth16", "backends")
_RUNNER_MODULES = ("__init__", "errors", "files", "kinds", "settings", "units")
_RUNNER_NEEDS = ("filelock", "numpy", "pydantic")


def default_base() -> str:
    return str(re.findall(r"^ARG BASE=(\S+)", _DOCKERFILE.read_text(), re.MULTILINE)[0])


def _sources() -> list[Path]:
    modules = [_PACKAGE / f"{name}.py" for name in _RUNNER_MODULES]
    modules += [path for name in _RUNNER_PACKAGES for path in (_PACKAGE / name).rglob("*.py")]
    return [*sorted(modules), Path(_native.__file__)]


def _requirements() -> list[str]:
    """The host's own versions, so that both launchers run the same code."""
    return [f"{name}=={metadata.version(name)}" for name in _RUNNER_NEEDS]


def content_digest() -> str:
    hasher = hashlib.sha256(repr(_requirements()).encode())
    for path in (_DOCKERFILE, *_sources()):
        hasher.update(hashlib.sha256(path.read_bytes()).digest())
    return hasher.hexdigest()


def is_current(tag: str) -> bool:
    """Whether the image exists and holds exactly the installed runner."""
    with engine_errors(f"look for the image {tag}"), suppress(ImageNotFound):
        labels = connect_engine().images.get(tag).labels
        return bool(labels.get(CONTENT_LABEL) == content_digest())
    return False


def build(tag: str, base: str | None, log: Log) -> None:
    """Without `base`: the default one or, where no registry answers, one from debootstrap."""
    client = connect_engine()
    base = obtain_base(client, base or default_base(), may_bootstrap=base is None, log=log)
    with tempfile.TemporaryDirectory(prefix="cuzk-image-") as directory:
        context = Path(directory)
        shutil.copy(_DOCKERFILE, context / "Dockerfile")
        for source in _sources():
            target = context / source.relative_to(_PACKAGE.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
        log("Downloading the runner's dependencies")
        _download_wheels(_python_version(client, base), context / "wheels")
        log(f"Building {tag} on {base}")
        output = ""
        with engine_errors(f"build {tag}"):
            for event in client.api.build(
                path=directory,
                tag=tag,
                buildargs={"BASE": base},
                labels={CONTENT_LABEL: content_digest(), VERSION_LABEL: __version__},
                network_mode="none",
                forcerm=True,
                decode=True,
            ):
                output = (output + event.get("stream", ""))[-1500:]
                if "error" in event:
                    raise LaunchError(
                        f"the image did not build:\n{output}{event['error']}",
                        "If the base's C library is older than this host's, give a newer --base.",
                    )


def _python_version(client: DockerClient, base: str) -> str:
    with engine_errors(f"run python3 in {base}", "The base needs Python 3.11 or later."):
        output = client.containers.run(
            base, ["--version"], entrypoint="python3", network_mode="none", remove=True
        )
    return str(output.decode().split()[1])


def _download_wheels(python_version: str, directory: Path) -> None:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += ["--python-version", python_version, "--dest", str(directory)]
    done = subprocess.run([*command, "pip", *_requirements()], capture_output=True, check=False)
    if done.returncode != 0:
        detail = done.stderr.decode(errors="replace").strip()[-1000:]
        raise LaunchError(f"pip could not download wheels for Python {python_version}:\n{detail}")
