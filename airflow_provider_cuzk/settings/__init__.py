"""The `[cuzk]` settings as a plain value, read without importing Airflow."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.settings.options import OPTIONS, SECTION, is_bucket_url, local_path
from airflow_provider_cuzk.settings.sources import (
    Lookup,
    airflow_lookup,
    has_airflow,
    read_daemon_config,
    variable_name,
)

__all__ = [
    "FILECOIN_PARAMETER_CACHE",
    "OPTIONS",
    "SECTION",
    "Lookup",
    "Settings",
    "airflow_lookup",
    "configured_options",
    "has_airflow",
    "is_bucket_url",
    "local_path",
    "read_option",
    "variable_name",
]

FILECOIN_PARAMETER_CACHE = Path("/var/tmp/filecoin-proof-parameters")


@dataclass(frozen=True)
class Settings:
    """`OPTIONS` describes the fields. None stands for `auto`."""

    home: Path
    store: Path
    """A directory always: for a bucket, this host's working copy of it."""
    store_conn_id: str
    role: str
    queue: str
    """This and the next three are only checked here. `Queues` reads them by itself."""
    synthesis_queue: str
    prove_queue: str
    post_queue: str
    parameter_cache: Path
    allow_dev_parameters: bool
    launcher: str
    image: str
    backend: str
    cpu_kernels: str
    gpus: tuple[str, ...]
    pipelines_per_gpu: int
    synthesis_lookahead: int | None
    total_budget: int | None
    safety_margin: int | None
    post_reserve: int
    vram_reserve: int
    eviction_min_idle: float
    daemon_config: Path | None
    prover_idle_timeout: float
    hang_timeout: float
    deadline_warning: float
    window_post_deadline: float
    winning_post_deadline: float
    deadline_callback: str
    inbox: Path | None
    outbox: Path | None
    inbox_interval: float
    inbox_patience: float
    retention: float
    api_url: str
    api_conn_id: str
    lookup: Lookup = field(repr=False, compare=False)
    """For the sensitive options, which have no fields."""
    bucket: str = ""
    """The URL, if `store` was given as one."""
    warnings: tuple[str, ...] = ()

    @classmethod
    def read(cls, lookup: Lookup) -> "Settings":
        texts = {
            name: (lookup(SECTION, name) or "").strip() or option.default
            for name, option in OPTIONS.items()
            if not option.sensitive
        }
        fallbacks = {
            "store": f"{texts['home']}/store",
            "parameter_cache": os.environ.get("FIL_PROOFS_PARAMETER_CACHE")
            or str(FILECOIN_PARAMETER_CACHE),
            "eviction_min_idle": "5m",
            "api_url": lookup("api", "base_url")
            or f"http://localhost:{lookup('api', 'port') or 8080}",
        }
        path = _parse("daemon_config", texts["daemon_config"])
        inherited, warnings = read_daemon_config(path) if path else ({}, [])
        values = {
            name: _parse(name, inherited[name], path)
            if not text and inherited.get(name)
            else _parse(name, text or fallbacks.get(name, ""))
            for name, text in texts.items()
        }
        if isinstance(url := values["store"], str):
            name = hashlib.sha256(url.encode()).hexdigest()[:12]
            values |= {"bucket": url, "store": values["home"] / "bucket" / name}
        if values["inbox"] and not values["outbox"]:
            values["outbox"] = values["inbox"].parent / "outbox"
        return cls(**values, lookup=lookup, warnings=tuple(warnings))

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
    def proves(self) -> bool:
        return self.role in ("all", "proving")

    @property
    def circuits(self) -> Path:
        return self.home / "circuits"

    @property
    def kernels(self) -> Path:
        return self.home / "kernels"

    @property
    def digests(self) -> Path:
        return self.home / "digests"

    @property
    def run(self) -> Path:
        return self.home / "run"

    @property
    def ledger(self) -> Path:
        return self.home / "ledger"


def configured_options(lookup: Lookup) -> dict[str, str]:
    """Those that are set, as they are written, without the login."""
    names = (name for name, option in OPTIONS.items() if not option.sensitive)
    return {name: text for name in names if (text := lookup(SECTION, name))}


def read_option(lookup: Lookup, name: str) -> Any:
    """The value of one option that has a plain default."""
    return _parse(name, (lookup(SECTION, name) or "").strip() or OPTIONS[name].default)


def _parse(name: str, text: str, daemon_config: Path | None = None) -> Any:
    try:
        return OPTIONS[name].parse(text)
    except ValueError as error:
        place = daemon_config or f"airflow.cfg or in {variable_name(SECTION, name)}"
        raise ConfigurationError(
            f"[{SECTION}] {name}: {error}", f"Correct it in {place}."
        ) from None
