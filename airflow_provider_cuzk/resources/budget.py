"""How much memory proving may use on this host, and how a step's request fits into that."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from airflow_provider_cuzk.errors import ConfigurationError, TooLargeError
from airflow_provider_cuzk.resources.cgroups import Limit
from airflow_provider_cuzk.resources.ledger_state import Step
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.units import GiB, MiB, format_size


@dataclass(frozen=True)
class Budget:
    limit_bytes: int
    source: str
    margin_bytes: int
    budget_bytes: int
    warning: str | None = None

    def __str__(self) -> str:
        facts = f"{format_size(self.limit_bytes)} from {self.source}"
        if self.budget_bytes < self.limit_bytes - self.margin_bytes:
            return f"{format_size(self.budget_bytes)} (total_budget; the limit is {facts})"
        margin = format_size(self.margin_bytes)
        return f"{format_size(self.budget_bytes)} ({facts}, less a margin of {margin})"


def margin_for(limit_bytes: int, configured: int | None = None) -> int:
    if configured is not None:
        return configured
    return max(256 * MiB, min(limit_bytes // 10, 16 * GiB))


def budget_for(settings: Settings, limits: Iterable[Limit]) -> Budget:
    """`total_budget` can lower the figure, but never raise it past the limit and the margin."""
    limit = min(limits, key=lambda each: each.bytes)
    margin = margin_for(limit.bytes, settings.safety_margin)
    room = limit.bytes - margin
    if room <= 0:
        raise ConfigurationError(
            f"the safety margin of {format_size(margin)} leaves nothing of the "
            f"{format_size(limit.bytes)} from {limit.source}",
            "Lower safety_margin, or raise the limit.",
        )
    wanted, warning = settings.total_budget or room, None
    if wanted > room:
        warning = (
            f"total_budget is {format_size(wanted)}, but {limit.source} and the safety margin "
            f"leave {format_size(room)}, so that is the budget"
        )
    return Budget(limit.bytes, limit.source, margin, min(wanted, room), warning)


STREAMING_BYTES = 256 * MiB
"""Page cache through which a file streams: many times the kernel's read-ahead."""


@dataclass(frozen=True)
class ResourceRequest:
    step: Step
    label: str
    private_bytes: int
    priority: int = 0
    since: float = math.inf
    """When the job was planned. Work without a job counts from when it asks."""
    retry_bytes: int = 0
    """Private memory that it would rather have, after being killed with less."""
    cache_bytes: int = 0
    files: dict[Path, int] = field(default_factory=dict)
    pipelines: dict[str, int] = field(default_factory=dict)
    witness: Path | None = None
    partition: Path | None = None

    @property
    def least_bytes(self) -> int:
        """What it takes if all its files stream."""
        streaming = min(sum(self.files.values()), STREAMING_BYTES)
        private = max(self.private_bytes, self.retry_bytes)
        return private + min(self.cache_bytes, STREAMING_BYTES) + streaming


@dataclass(frozen=True)
class Fit:
    private_bytes: int
    cache_bytes: int
    resident: dict[Path, int]
    streamed: list[Path]


def fit(resources: ResourceRequest, ceiling: int, explanation: str) -> Fit:
    """`ceiling` is the most that the step could have with the host to itself."""
    if resources.private_bytes > ceiling:
        raise TooLargeError(
            f"{resources.label} needs {format_size(resources.private_bytes)} of private memory, "
            f"and can have at most {format_size(max(0, ceiling))}: {explanation}",
            "Raise the limit or total_budget, or use a larger host.",
        )
    private = min(ceiling, max(resources.private_bytes, resources.retry_bytes))
    room, resident = ceiling - private, dict(resources.files)

    def cache_bytes(least: bool) -> int:
        streaming = sum(size for path, size in resources.files.items() if path not in resident)
        own = min(resources.cache_bytes, STREAMING_BYTES) if least else resources.cache_bytes
        return own + min(streaming, STREAMING_BYTES)

    while resident and sum(resident.values()) + cache_bytes(least=True) > room:
        del resident[max(resident, key=lambda path: resident[path])]
    cache = min(cache_bytes(least=False), room - sum(resident.values()))
    return Fit(private, cache, resident, [path for path in resources.files if path not in resident])
