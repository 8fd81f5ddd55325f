"""The `[cuzk]` settings as a plain value, and how to read them without importing Airflow."""

import configparser
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.units import parse_duration

SECTION = "cuzk"
FILECOIN_PARAMETER_CACHE = Path("/var/tmp/filecoin-proof-parameters")


def local_path(text: str) -> Path:
    """An absolute path, from a path or a `file:` URI."""
    if text.startswith("file:"):
        return Path(unquote(urlsplit(text).path)).resolve()
    scheme, separator, _ = text.partition("://")
    if separator and scheme.isalnum():
        raise ValueError(f"{text} is not a local path or a file: URI")
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 - Path raises for ~nobody-known


def _boolean(text: str) -> bool:
    states = {**configparser.ConfigParser.BOOLEAN_STATES, "t": True, "f": False}
    if text.lower() not in states:
        raise ValueError(f"{text!r} is neither True nor False")
    return states[text.lower()]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _choice(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
        return text.lower()

    return parse


@dataclass(frozen=True)
class Option:
    parse: Callable[[str], Any]
    default: str
    description: str
    sensitive: bool = False


OPTIONS = {
    "home": Option(
        local_path, "~/.airflow-cuzk", "This host's own state: compiled circuits, locks, sockets."
    ),
    "store": Option(local_path, "", "Where jobs and proofs are kept. Default: `store` in `home`."),
    "parameter_cache": Option(
        local_path,
        "",
        "The directory of `.params` and `.vk` files. "
        "Default: `FIL_PROOFS_PARAMETER_CACHE`, else Filecoin's own directory.",
    ),
    "allow_dev_parameters": Option(
        _boolean, "False", "Accept parameters that are not official. The chain rejects such proofs."
    ),
    "launcher": Option(
        _choice("auto", "docker", "process"),
        "auto",
        "How work is started. `auto` uses Docker if the engine answers and has the image.",
    ),
    "image": Option(str, f"airflow-cuzk-worker:{__version__}", "The worker image."),
    "backend": Option(_choice("auto", "cpu"), "auto", "What computes the proofs."),
    "pipelines_per_gpu": Option(
        _count, "2", "Partitions that one device proves at once. Without a GPU, the CPU is one."
    ),
    "prover_idle_timeout": Option(parse_duration, "10m", "How long an idle prover stays up."),
    "api_url": Option(
        str, "", "Airflow's address, for `submit`. Default: `[api] base_url`, else this host."
    ),
    "api_username": Option(str, "", "The Airflow user that `submit` logs in as."),
    "api_password": Option(str, "", "That user's password.", sensitive=True),
    "api_token": Option(str, "", "A bearer token, in place of the login.", sensitive=True),
}

Lookup = Callable[[str, str], str | None]
"""From section and key to the configured text."""


@dataclass(frozen=True)
class Settings:
    """`OPTIONS` describes the fields."""

    home: Path
    store: Path
    parameter_cache: Path
    allow_dev_parameters: bool
    launcher: str
    image: str
    backend: str
    pipelines_per_gpu: int
    prover_idle_timeout: float
    api_url: str
    api_username: str
    api_password: str = field(repr=False)
    api_token: str = field(repr=False)

    @classmethod
    def read(cls, lookup: Lookup) -> "Settings":
        texts = {
            name: (lookup(SECTION, name) or "").strip() or option.default
            for name, option in OPTIONS.items()
        }
        fallbacks = {
            "store": f"{texts['home']}/store",
            "parameter_cache": os.environ.get("FIL_PROOFS_PARAMETER_CACHE")
            or str(FILECOIN_PARAMETER_CACHE),
            "api_url": lookup("api", "base_url")
            or f"http://localhost:{lookup('api', 'port') or 8080}",
        }
        values = {}
        for name, option in OPTIONS.items():
            try:
                values[name] = option.parse(texts[name] or fallbacks.get(name, ""))
            except ValueError as error:
                raise ConfigurationError(
                    f"[{SECTION}] {name}: {error}",
                    f"Correct it in airflow.cfg or in {variable_name(SECTION, name)}.",
                ) from None
        return cls(**values)

    @classmethod
    def of(cls, **options: object) -> "Settings":
        """From these options and the defaults, whatever Airflow is configured with."""
        return cls.read(
            lambda section, key: str(options.get(key, "")) if section == SECTION else ""
        )

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls.read(airflow_lookup(os.environ))

    @property
    def circuits(self) -> Path:
        return self.home / "circuits"

    @property
    def digests(self) -> Path:
        return self.home / "digests"

    @property
    def run(self) -> Path:
        return self.home / "run"


def variable_name(section: str, key: str) -> str:
    return f"AIRFLOW__{section}__{key}".upper()


def airflow_lookup(environment: Mapping[str, str]) -> Lookup:
    """The environment, then `airflow.cfg`. Importing Airflow for that would take seconds."""
    default = Path(environment.get("AIRFLOW_HOME", "~/airflow"), "airflow.cfg")
    path = Path(environment.get("AIRFLOW_CONFIG", default)).expanduser()
    parser = configparser.ConfigParser()
    try:
        parser.read(path, encoding="utf-8")
    except (configparser.Error, UnicodeError) as error:
        raise ConfigurationError(f"{path} cannot be read: {error}") from None

    def lookup(section: str, key: str) -> str | None:
        text = environment.get(variable_name(section, key))
        if text is None:
            try:
                text = parser.get(section, key, fallback=None)
            except configparser.InterpolationError as error:
                raise ConfigurationError(f"{path}: {error}", "Write % as %%.") from None
        return text and os.path.expandvars(text)

    return lookup
