"""Where settings come from: Airflow's configuration, and a cuzk daemon's file."""

import configparser
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path

from airflow_provider_cuzk.errors import ConfigurationError

Lookup = Callable[[str, str], str | None]
"""From section and key to the configured text."""

_DAEMON_KEYS = {
    "memory.total_budget": "total_budget",
    "memory.safety_margin": "safety_margin",
    "memory.eviction_min_idle": "eviction_min_idle",
    "srs.param_cache": "parameter_cache",
    "gpus.devices": "gpus",
}
_DEAD_KEYS = {
    "pinned_budget": "total_budget, which covers the SRS too",
    "working_memory_budget": "total_budget",
    "partition_workers": "total_budget and the cuzk_synthesis pool, which bound synthesis",
    "preload": "`airflow-cuzk cache preload`; an SRS also loads on demand",
}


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


def read_daemon_config(path: Path) -> tuple[dict[str, str], list[str]]:
    """The texts of our options, and warnings for what does nothing."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigurationError(f"daemon_config {path} cannot be read: {cause}") from None
    texts, warnings = {}, []
    for section, table in document.items():
        for key, value in table.items() if isinstance(table, dict) else ():
            if option := _DAEMON_KEYS.get(f"{section}.{key}"):
                texts[option] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            elif key in _DEAD_KEYS:
                warnings.append(f"{path}: {section}.{key} is ignored. Use {_DEAD_KEYS[key]}.")
    if not texts:
        warnings.append(f"{path} has none of the keys that we read: {', '.join(_DAEMON_KEYS)}.")
    return texts, warnings
