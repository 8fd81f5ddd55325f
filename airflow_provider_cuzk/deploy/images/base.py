"""Gets a base for the worker image: from the engine, a registry, or debootstrap."""

import logging
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from docker import DockerClient
from docker.errors import DockerException

from airflow_provider_cuzk.errors import ConfigurationError, LaunchError
from airflow_provider_cuzk.launchers.docker import docker_errors

log = logging.getLogger(__name__)

_REPOSITORY = "airflow-cuzk-base"


def obtain_base(client: DockerClient, base: str, *, may_bootstrap: bool) -> str:
    """The name of an image that the engine now has."""
    if client.images.list(base):
        return base
    try:
        log.info(f"Pulling {base}")
        client.images.pull(base)
    except (DockerException, OSError) as error:
        detail = getattr(error, "explanation", None) or error
        if not may_bootstrap:
            raise ConfigurationError(f"{base} cannot be pulled: {detail}") from None
    else:
        return base
    host = platform.freedesktop_os_release()
    # The host's own release, so that the extension finds the C library it was built with.
    suite = host.get("VERSION_CODENAME", "stable") if host["ID"] == "debian" else "stable"
    if not client.images.list(f"{_REPOSITORY}:{suite}"):
        log.info(f"{base} cannot be pulled ({detail}), so debootstrap makes a Debian {suite} base")
        _bootstrap(client, suite)
    return f"{_REPOSITORY}:{suite}"


def _run(*command: str | Path, directory: Path | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=directory)
    if done.returncode != 0:
        raise LaunchError(f"{command[0]} failed:\n{(done.stdout + done.stderr).strip()[-1000:]}")
    return done.stdout


def _mirror() -> list[str]:
    """The Debian mirror that this host uses, if it has one."""
    query = "--format", "$(REPO_URI)", "Label: Debian", "Identifier: Packages"
    return [uri for uri in _run("apt-get", "indextargets", *query).split() if "://" in uri][:1]


def _debootstrap_command(scratch: Path) -> list[str | Path]:
    """The host's debootstrap, or else a private copy: we install nothing on the host."""
    if shutil.which("debootstrap"):
        return ["debootstrap"]
    _run("apt-get", "download", "debootstrap", directory=scratch)
    _run("dpkg", "--extract", *scratch.glob("debootstrap_*.deb"), scratch)
    scripts = f"DEBOOTSTRAP_DIR={scratch}/usr/share/debootstrap"
    return ["env", scripts, scratch / "usr/sbin/debootstrap"]


def _bootstrap(client: DockerClient, suite: str) -> None:
    if os.getuid() != 0 or not (shutil.which("apt-get") and shutil.which("wget")):
        raise ConfigurationError(
            "the base cannot be pulled, and making one takes root, apt and wget",
            "Load an image with Python 3.11 or later, and name it with --base.",
        )
    _run("apt-get", "update")
    with tempfile.TemporaryDirectory(prefix="cuzk-base-", dir="/var/tmp") as directory:
        root, archive = Path(directory, "root"), Path(directory, "root.tar")
        debootstrap = _debootstrap_command(Path(directory))
        _run(*debootstrap, "--variant=minbase", "--include=python3", suite, root, *_mirror())
        skipped = "--exclude=./var/cache/apt/archives/*.deb", "--exclude=./var/lib/apt/lists/*"
        _run("tar", "-C", root, *skipped, "-cf", archive, ".")
        with docker_errors("import the base"):
            client.api.import_image(str(archive), repository=_REPOSITORY, tag=suite)
