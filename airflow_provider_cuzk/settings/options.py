"""Each option of the `[cuzk]` section: how it is read, its default, and what it means."""

import configparser
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.units import parse_duration, parse_size

SECTION = "cuzk"

_LEAST_SECONDS = 5


def local_path(text: str) -> Path:
    """An absolute path, from a path or a `file:` URI."""
    if text.startswith("file:"):
        return Path(os.path.realpath(unquote(urlsplit(text).path)))
    scheme, separator, _ = text.partition("://")
    if separator and scheme.isalnum():
        raise ValueError(f"{text} is not a local path or a file: URI")
    # Not Path's methods, which raise for an unknown ~user and for a loop of links.
    return Path(os.path.realpath(os.path.expanduser(text)))  # noqa: PTH111


def is_bucket_url(text: str) -> bool:
    return text.lower().startswith("s3://")


def _store(text: str) -> Path | str:
    if not is_bucket_url(text):
        return local_path(text)
    if not re.fullmatch(r"[\w.-]+(/[^/?#@\s]+)*/?", place := text[len("s3://") :]):
        # Not quoted, because it may hold a key.
        raise ValueError("write a bucket as s3://BUCKET/PREFIX; the connection has the rest")
    return f"s3://{place.rstrip('/')}"


def _queue(text: str) -> str:
    if not re.fullmatch(r"([\w][\w.-]*)?", text):
        raise ValueError(f"{text!r} is not the name of one queue")
    return text


def _optional_path(text: str) -> Path | None:
    return local_path(text) if text else None


def _some_seconds(text: str) -> float:
    if (seconds := parse_duration(text)) >= _LEAST_SECONDS:
        return seconds
    raise ValueError(f"{text!r} is less than {_LEAST_SECONDS} seconds")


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


def _auto_or(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: None if text.lower() in ("auto", "") else parse(text)


def _some_bytes(text: str) -> int:
    if size := parse_size(text):
        return size
    raise ValueError("nothing fits in 0 bytes")


def _devices(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(re.findall(r"[^\s,\[\]]+", text.lower())))
    return () if names == ("auto",) else names


@dataclass(frozen=True)
class Option:
    parse: Callable[[str], Any]
    default: str
    description: str
    sensitive: bool = False
    """It may come from `NAME_cmd` or `NAME_secret`, so it is read only when it is needed."""


# Options that a daemon's file can supply have no default here: Airflow would report it as set.
OPTIONS = {
    "home": Option(
        local_path, "~/.airflow-cuzk", "This host's own state: compiled circuits, locks, sockets."
    ),
    "store": Option(
        _store, "", "The directory or s3:// URL for jobs and proofs. Default: `store` in `home`."
    ),
    "store_conn_id": Option(str, "cuzk_store", "The connection with a bucket's address and keys."),
    "role": Option(
        _choice("all", "synthesis", "proving", "none"),
        "all",
        "The work that this host takes, and so what it adds to the pools.",
    ),
    "queue": Option(_queue, "", "The executor's queue for our tasks. Default: Airflow's."),
    "synthesis_queue": Option(_queue, "", "The queue for synthesis. Default: `queue`."),
    "prove_queue": Option(_queue, "", "The queue for proving. Default: `queue`."),
    "post_queue": Option(_queue, "", "One for every step of PoSt. Default: those of sealing."),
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
    "backend": Option(
        _choice("auto", "cpu", "cuda"), "auto", "What proves. `auto` is `cuda` if there is a GPU."
    ),
    "cpu_kernels": Option(
        _choice("auto", "ifma", "portable"), "auto", "`auto` is `ifma` if the CPU has AVX-512 IFMA."
    ),
    "gpus": Option(
        _devices,
        "",
        "The GPUs to use, by index or UUID. Default: all. "
        "Names such as `cpu0, cpu1` start a CPU prover each instead.",
    ),
    "pipelines_per_gpu": Option(
        _count, "2", "Partitions that one device proves at once. Without a GPU, the CPU is one."
    ),
    "synthesis_lookahead": Option(
        _auto_or(_count),
        "auto",
        "Synthesis waits while so many witnesses wait for a prover. `auto` is one a pipeline.",
    ),
    "total_budget": Option(
        _auto_or(_some_bytes),
        "",
        "The memory for proving. Default: `auto`, the detected limit less `safety_margin`.",
    ),
    "safety_margin": Option(
        _auto_or(parse_size),
        "",
        "What the limit must leave for all else. Default: a tenth, from 256MiB to 16GiB.",
    ),
    "post_reserve": Option(parse_size, "0", "Memory in the budget that only PoSt may use."),
    "vram_reserve": Option(parse_size, "0", "VRAM that cached bases leave to other programs."),
    "eviction_min_idle": Option(
        parse_duration, "", "How long an idle SRS or circuit is spared under pressure. Default: 5m."
    ),
    "daemon_config": Option(
        _optional_path,
        "",
        "A cuzk daemon's TOML file. It supplies the memory settings, `parameter_cache` and "
        "`gpus`, where they are not set here.",
    ),
    "prover_idle_timeout": Option(parse_duration, "10m", "How long an idle prover stays up."),
    "hang_timeout": Option(
        _some_seconds, "1m", "A worker that is frozen or stuck in a kernel for so long is killed."
    ),
    "deadline_warning": Option(
        parse_duration, "10m", "How long before a deadline the alert fires, but not before halfway."
    ),
    "window_post_deadline": Option(
        _some_seconds, "30m", "For the alert alone: when a WindowPoSt from the gateway is due."
    ),
    "winning_post_deadline": Option(
        _some_seconds, "30s", "For the alert alone: when a WinningPoSt from the gateway is due."
    ),
    "deadline_callback": Option(
        str, "", "The import path of a function that the triggerer calls with that alert."
    ),
    "inbox": Option(_optional_path, "", "The directory whose files `cuzk_inbox` proves."),
    "outbox": Option(
        _optional_path, "", "Where its proofs and refusals go. Default: `outbox` beside the inbox."
    ),
    "inbox_interval": Option(_some_seconds, "1m", "How often the inbox is looked at."),
    "inbox_patience": Option(
        parse_duration, "2m", "How long an unreadable file must stay unchanged to be refused."
    ),
    "retention": Option(
        parse_duration, "7d", "How long a job's intermediates are kept after its last step."
    ),
    "api_url": Option(
        str,
        "",
        "Airflow's address. Default: the connection's host, else `[api] base_url`.",
    ),
    "api_conn_id": Option(str, "cuzk_api", "The connection with the login for that API."),
    "api_username": Option(
        str, "", "The Airflow user that we log in as, in place of the connection.", sensitive=True
    ),
    "api_password": Option(str, "", "That user's password.", sensitive=True),
    "api_token": Option(str, "", "A bearer token, in place of the login.", sensitive=True),
}
