"""The four Airflow pools, and which step of which kind runs in which."""

from dataclasses import dataclass

from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.settings import Settings

SYNTHESIS = "cuzk_synthesis"
GPU = "cuzk_gpu"
WINDOW_POST = "cuzk_window_post"
WINNING_POST = "cuzk_winning_post"

_POST_POOLS = {Kind.WINDOW_POST: WINDOW_POST, Kind.WINNING_POST: WINNING_POST}


@dataclass(frozen=True)
class Pool:
    name: str
    slots: int
    description: str


def pool_for(kind: Kind, step: str) -> str | None:
    """PoSt has pools of its own, so it never waits for a slot that sealing holds."""
    return _POST_POOLS.get(kind) or {"synthesize": SYNTHESIS, "prove": GPU}.get(step)


def pools_of(kind: Kind) -> list[str]:
    return sorted({pool for step in ("synthesize", "prove") if (pool := pool_for(kind, step))})


def wanted_pools(settings: Settings) -> list[Pool]:
    pipelines = settings.pipelines_per_gpu
    return [
        Pool(SYNTHESIS, pipelines, "Synthesis of PoRep and SnapDeals partitions"),
        Pool(GPU, pipelines, "Proving of PoRep and SnapDeals: a slot for each pipeline"),
        Pool(WINDOW_POST, pipelines + 1, "Every step of WindowPoSt"),
        Pool(WINNING_POST, 1, "WinningPoSt"),
    ]
