"""Builds the images from the installed package."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from docker import DockerClient
from docker.errors import ImageNotFound
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.deploy.images import wheels
from airflow_provider_cuzk.deploy.images.base import obtain_base
from airflow_provider_cuzk.errors import ConfigurationError, LaunchError
from airflow_provider_cuzk.launchers.contents import (
    PACKAGE,
    kernel_files,
    runner_digest,
    runner_sources,
)
from airflow_provider_cuzk.launchers.docker import (
    CODE_LABEL,
    READABLE_LOG,
    VERSION_LABEL,
    connect_docker,
    docker_errors,
)

log = logging.getLogger(__name__)

CONTENT_LABEL = "airflow-cuzk.content"

_DISTRIBUTION = "airflow-provider-cuzk"
_RUNNER_NEEDS = ("filelock", "numpy", "pydantic")
_ALL_IN_ONE_EXTRAS = ("celery", "gateway", "s3")
_OFFICIAL_SERVICES = "postgres:17", "redis:7.2"
_OWN_SERVICES = "airflow-cuzk-services:1"


@dataclass(frozen=True)
class Recipe:
    dockerfile: Path
    files: dict[str, bytes | Path]
    """The build context, besides the wheels."""
    requirements: list[str]
    """The host's own versions, so that both launchers run the same code."""
    parent: "Recipe | None" = None
    """The image that this one adds to."""
    network: str = "none"

    @property
    def default_base(self) -> str:
        return str(re.findall(r"^ARG BASE=(\S+)", self.dockerfile.read_text(), re.MULTILINE)[0])

    def contents(self) -> Iterator[tuple[str, bytes]]:
        for name, source in sorted({**self.files, "Dockerfile": self.dockerfile}.items()):
            yield name, source if isinstance(source, bytes) else source.read_bytes()

    @property
    def digest(self) -> str:
        hasher = hashlib.sha256(
            repr((self.requirements, self.parent and self.parent.digest)).encode()
        )
        for name, content in self.contents():
            hasher.update(name.encode() + hashlib.sha256(content).digest())
        return hasher.hexdigest()


def worker_recipe() -> Recipe:
    pins = [f"{name}=={metadata.version(name)}" for name in _RUNNER_NEEDS]
    return Recipe(PACKAGE / "images" / "worker.Dockerfile", _in_context(runner_sources()), pins)


def all_in_one_recipe() -> Recipe:
    patterns = "**/*.py", "dags/*.py", "selftest/fixture/*", "plugin/templates/*", "**/*.binpb"
    files = _in_context([path for pattern in patterns for path in PACKAGE.glob(pattern)])
    # Airflow finds providers, plugins and policies through these.
    for name in "METADATA", "entry_points.txt":
        text = metadata.distribution(_DISTRIBUTION).read_text(name) or ""
        files[f"source/{PACKAGE.name}-{__version__}.dist-info/{name}"] = text.encode()
    pins = _pinned(_DISTRIBUTION, _ALL_IN_ONE_EXTRAS)
    return Recipe(PACKAGE / "images" / "all-in-one.Dockerfile", files, pins)


def service_images(base: str | None) -> tuple[str, str]:
    """Of PostgreSQL and of Redis: the official ones or, with no registry, one that we build."""
    client = connect_docker()
    with suppress(ConfigurationError):
        database, broker = (
            obtain_base(client, name, may_bootstrap=False) for name in _OFFICIAL_SERVICES
        )
        return database, broker
    script = PACKAGE / "images" / "start-database.sh"
    recipe = Recipe(
        script.with_name("services.Dockerfile"), {script.name: script}, [], None, "default"
    )
    if not client.images.list(_OWN_SERVICES):  # A rebuild might bring another PostgreSQL.
        build(recipe, _OWN_SERVICES, base)
    return _OWN_SERVICES, _OWN_SERVICES


def with_cuda(parent: Recipe, major: int = 12) -> Recipe:
    """Adds what the `cuda` extra names, or that for CUDA 13, whether installed here or not."""
    extra = {"extra": "cuda" if major == 12 else f"cuda{major}"}
    listed = map(Requirement, metadata.requires(_DISTRIBUTION) or ())
    wanted = [f"{r.name}{r.specifier}" for r in listed if r.marker and r.marker.evaluate(extra)]
    numpy = f"numpy=={metadata.version('numpy')}"
    return Recipe(PACKAGE / "images" / "cuda.Dockerfile", {}, [*wanted, numpy], parent)


def _in_context(sources: list[Path]) -> dict[str, bytes | Path]:
    return {
        f"source/{path.relative_to(PACKAGE.parent)}": path for path in (*sources, *kernel_files())
    }


def _pinned(root: str, extras: tuple[str, ...]) -> list[str]:
    """All that `root` needs, however indirectly, at the installed version if there is one."""
    seen, wanted, pending = set(), set(), [(root, extra) for extra in ("", *extras)]
    while pending:
        name, extra = current = pending.pop()
        if current in seen:
            continue
        seen.add(current)
        for needed in map(Requirement, metadata.requires(name) or ()):
            if needed.marker and not needed.marker.evaluate({"extra": extra}):
                continue
            other, needed.marker = canonicalize_name(needed.name), None
            try:
                wanted.add(f"{other}=={metadata.version(other)}")
                pending += [(other, each) for each in ("", *needed.extras)]
            except metadata.PackageNotFoundError:
                wanted.add(str(needed))
    return sorted(wanted)


def is_current(recipe: Recipe, tag: str) -> bool:
    """Whether the image exists and holds exactly the installed code."""
    with docker_errors(f"look for the image {tag}"), suppress(ImageNotFound):
        labels = connect_docker().images.get(tag).labels
        return bool(labels.get(CONTENT_LABEL) == recipe.digest)
    return False


def build(recipe: Recipe, tag: str, base: str | None) -> None:
    """Without `base`: the default one or, where no registry answers, one from debootstrap."""
    client = connect_docker()
    if recipe.parent:
        build(
            recipe.parent,
            parent := f"airflow-cuzk-layer:{recipe.parent.dockerfile.stem}",
            base,
        )
        base = parent
    else:
        base = obtain_base(client, base or recipe.default_base, may_bootstrap=base is None)
    with tempfile.TemporaryDirectory(prefix="cuzk-image-") as directory:
        for name, content in recipe.contents():
            Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, name).write_bytes(content)
        if recipe.requirements:
            log.info("Downloading dependencies")
            python_version = _python_version(client, base)
            wheels.download(recipe.requirements, python_version, Path(directory, "wheels"))
        log.info(f"Building {tag} on {base}")
        output = ""
        with docker_errors(f"build {tag}"):
            for event in client.api.build(
                path=directory,
                tag=tag,
                buildargs={"BASE": base},
                labels={
                    CONTENT_LABEL: recipe.digest,
                    CODE_LABEL: runner_digest(),
                    VERSION_LABEL: __version__,
                },
                network_mode=recipe.network,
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
    with docker_errors(f"run python3 in {base}", "The base needs Python 3.11 or later."):
        output = client.containers.run(
            base,
            ["--version"],
            entrypoint="python3",
            network_mode="none",
            remove=True,
            log_config=READABLE_LOG,
        )
    return str(output.decode().split()[1])
