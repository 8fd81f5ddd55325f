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
from airflow_provider_cuzk.deploy.manual_files import manual_files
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
    """All that goes into one image."""

    dockerfile: Path
    files: dict[str, bytes | Path]
    """The build context, besides the wheels."""
    requirements: list[str]
    preferred: list[str]
    """Pins of the host's own versions, so that both launchers run the same code."""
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
            repr((self.requirements, self.preferred, self.parent and self.parent.digest)).encode()
        )
        for name, content in self.contents():
            hasher.update(name.encode() + hashlib.sha256(content).digest())
        return hasher.hexdigest()


def worker_recipe() -> Recipe:
    files, pins = _in_context(runner_sources()), [_pin(name) for name in _RUNNER_NEEDS]
    return Recipe(PACKAGE / "images" / "worker.Dockerfile", files, [*_RUNNER_NEEDS], pins)


def all_in_one_recipe() -> Recipe:
    patterns = "**/*.py", "dags/*.py", "selftest/fixture/*", "plugin/templates/*", "**/*.binpb"
    code = [path for pattern in patterns for path in PACKAGE.glob(pattern)]
    files = _in_context([*code, *manual_files().values()])
    # Airflow finds providers, plugins and policies through these.
    for name in "METADATA", "entry_points.txt":
        text = metadata.distribution(_DISTRIBUTION).read_text(name) or ""
        files[f"source/{PACKAGE.name}-{__version__}.dist-info/{name}"] = text.encode()
    wanted = [*_declared("", *_ALL_IN_ONE_EXTRAS), _pin("apache-airflow")]
    return Recipe(PACKAGE / "images" / "all-in-one.Dockerfile", files, wanted, _installed())


def service_images(base: str | None) -> tuple[str, str]:
    """Gets the images for PostgreSQL and for Redis, and returns their names.

    They are the official ones or, with no registry, one that we build.
    """
    client = connect_docker()
    with suppress(ConfigurationError):
        database, broker = (
            obtain_base(client, name, may_bootstrap=False) for name in _OFFICIAL_SERVICES
        )
        return database, broker
    script = PACKAGE / "images" / "start-database.sh"
    recipe = Recipe(
        script.with_name("services.Dockerfile"), {script.name: script}, [], [], None, "default"
    )
    if not client.images.list(_OWN_SERVICES):  # A rebuild might bring another PostgreSQL.
        build(recipe, _OWN_SERVICES, base)
    return _OWN_SERVICES, _OWN_SERVICES


def with_cuda(parent: Recipe, major: int = 12) -> Recipe:
    """A recipe that adds the `cuda` extra, or that for CUDA 13, whether installed here or not."""
    wanted = [*_declared("cuda" if major == 12 else f"cuda{major}"), "numpy"]
    return Recipe(PACKAGE / "images" / "cuda.Dockerfile", {}, wanted, [_pin("numpy")], parent)


def _in_context(sources: list[Path]) -> dict[str, bytes | Path]:
    return {
        f"source/{path.relative_to(PACKAGE.parent)}": path for path in (*sources, *kernel_files())
    }


def _declared(*extras: str) -> list[str]:
    """The package's own requirements under any of `extras`, where "" stands for none."""
    return [
        f"{each.name}[{','.join(sorted(each.extras))}]{each.specifier}"
        for each in map(Requirement, metadata.requires(_DISTRIBUTION) or ())
        if any(
            each.marker.evaluate({"extra": extra}) if each.marker else not extra for extra in extras
        )
    ]


def _installed() -> list[str]:
    names = {canonicalize_name(each.name) for each in metadata.distributions() if each.name}
    return [_pin(name) for name in sorted(names)]


def _pin(name: str) -> str:
    return f"{name}=={metadata.version(name)}"


def is_current(recipe: Recipe, tag: str) -> bool:
    """Whether the image exists and holds exactly the installed code."""
    with docker_errors(f"look for the image {tag}"), suppress(ImageNotFound):
        labels = connect_docker().images.get(tag).labels
        return bool(labels.get(CONTENT_LABEL) == recipe.digest)
    return False


def build(recipe: Recipe, tag: str, base: str | None) -> None:
    """Builds a recipe's image, after that of its parent.

    Without `base`, it uses the default one or, where no registry answers, one from debootstrap.
    """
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
            wheels.download(
                recipe.requirements, recipe.preferred, python_version, Path(directory, "wheels")
            )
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
