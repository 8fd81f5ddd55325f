"""How much memory proving may use on this host."""

from collections.abc import Iterable
from dataclasses import dataclass

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.resources.cgroups import Limit
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.units import GiB, MiB, format_size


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
