"""Each option of the `[cuzk]` section: its type, its default, and what it means."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.settings.values import (
    Count,
    CountOrAuto,
    Devices,
    Directory,
    Memory,
    MemoryOrAuto,
    OptionalPath,
    Queue,
    SomeMemoryOrAuto,
    Switch,
    choice,
    duration,
)

SECTION = "cuzk"

LOGIN_OPTIONS = {
    "api_username": "The Airflow user that we log in as, in place of the connection.",
    "api_password": "That user's password.",
    "api_token": "A bearer token, in place of the login.",
}
"""They may come from `NAME_cmd` or `NAME_secret`, so they are read only when they are needed."""


def _option(default: str, description: str) -> Any:
    return Field(default, description=description)


class Options(BaseModel):
    """Built from the options' texts. None stands for `auto`.

    Those that a daemon's file can supply have no default here: Airflow would report it as set.
    """

    model_config = ConfigDict(frozen=True, validate_default=True, defer_build=True)

    home: Directory = _option(
        "~/.airflow-cuzk", "This host's own state: compiled circuits, locks, sockets."
    )
    store: Directory = _option(
        "", "The directory or s3:// URL for jobs and proofs. Default: `store` in `home`."
    )
    """A directory always: for a bucket, this host's working copy of it."""
    store_conn_id: str = _option("cuzk_store", "The connection with a bucket's address and keys.")
    role: Annotated[str, choice("all", "synthesis", "proving", "none")] = _option(
        "all", "The work that this host takes, and so what it adds to the pools."
    )
    queue: Queue = _option("", "The executor's queue for our tasks. Default: Airflow's.")
    """This and the next three are only checked here. `Queues` reads them by itself."""
    synthesis_queue: Queue = _option("", "The queue for synthesis. Default: `queue`.")
    prove_queue: Queue = _option("", "The queue for proving. Default: `queue`.")
    post_queue: Queue = _option("", "One for every step of PoSt. Default: those of sealing.")
    parameter_cache: Directory = _option(
        "",
        "The directory of `.params` and `.vk` files. "
        "Default: `FIL_PROOFS_PARAMETER_CACHE`, else Filecoin's own directory.",
    )
    allow_dev_parameters: Switch = _option(
        "False", "Accept parameters that are not official. The chain rejects such proofs."
    )
    launcher: Annotated[str, choice("auto", "docker", "process")] = _option(
        "auto", "How work is started. `auto` uses Docker if the engine answers and has the image."
    )
    image: str = _option(f"airflow-cuzk-worker:{__version__}", "The worker image.")
    backend: Annotated[str, choice("auto", "cpu", "cuda")] = _option(
        "auto", "What proves. `auto` is `cuda` if there is a GPU."
    )
    cpu_kernels: Annotated[str, choice("auto", "ifma", "portable")] = _option(
        "auto", "`auto` is `ifma` if the CPU has AVX-512 IFMA."
    )
    gpus: Devices = _option(
        "",
        "The GPUs to use, by index or UUID. Default: all that CUDA_VISIBLE_DEVICES allows. "
        "Names such as `cpu0, cpu1` start a CPU prover each instead.",
    )
    pipelines_per_gpu: Count = _option(
        "2", "Partitions that one device proves at once. Without a GPU, the CPU is one."
    )
    synthesis_lookahead: CountOrAuto = _option(
        "auto",
        "Synthesis waits while so many witnesses wait for a prover. `auto` is one a pipeline.",
    )
    total_budget: SomeMemoryOrAuto = _option(
        "", "The memory for proving. Default: `auto`, the detected limit less `safety_margin`."
    )
    safety_margin: MemoryOrAuto = _option(
        "", "What the limit must leave for all else. Default: a tenth, from 256MiB to 16GiB."
    )
    post_reserve: MemoryOrAuto = _option(
        "auto", "Memory in the budget that only PoSt may use. `auto` is room for a WinningPoSt."
    )
    vram_reserve: Memory = _option("0", "VRAM that cached bases leave to other programs.")
    eviction_min_idle: Annotated[float, duration("m")] = _option(
        "", "How long an idle SRS or circuit is spared under pressure. Default: 5m."
    )
    daemon_config: OptionalPath = _option(
        "",
        "A cuzk daemon's TOML file. It supplies the memory settings, `parameter_cache` and "
        "`gpus`, where they are not set here.",
    )
    prover_idle_timeout: Annotated[float, duration("m")] = _option(
        "10m", "How long an idle prover stays up."
    )
    hang_timeout: Annotated[float, duration("s", least=5)] = _option(
        "1m", "A worker that is frozen or stuck in a kernel for so long is killed."
    )
    deadline_warning: Annotated[float, duration("m")] = _option(
        "10m", "How long before a deadline the alert fires, but not before halfway."
    )
    window_post_deadline: Annotated[float, duration("m", least=5)] = _option(
        "30m", "For the alert alone: when a WindowPoSt from the gateway is due."
    )
    winning_post_deadline: Annotated[float, duration("s", least=5)] = _option(
        "30s", "For the alert alone: when a WinningPoSt from the gateway is due."
    )
    deadline_callback: str = _option(
        "", "The import path of a function that the triggerer calls with that alert."
    )
    inbox: OptionalPath = _option("", "The directory whose files `cuzk_inbox` proves.")
    outbox: OptionalPath = _option(
        "", "Where its proofs and refusals go. Default: `outbox` beside the inbox."
    )
    inbox_interval: Annotated[float, duration("s", least=5)] = _option(
        "1m", "How often the inbox is looked at."
    )
    inbox_patience: Annotated[float, duration("m")] = _option(
        "2m", "How long an unreadable file must stay unchanged to be refused."
    )
    retention: Annotated[float, duration("d")] = _option(
        "7d", "How long a finished job's input, and any job's intermediates, are kept."
    )
    api_url: str = _option(
        "", "Airflow's address. Default: the connection's host, else `[api] base_url`."
    )
    api_conn_id: str = _option("cuzk_api", "The connection with the login for that API.")
