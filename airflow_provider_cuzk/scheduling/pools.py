"""The four Airflow pools, which step runs in which, and how many slots each gets."""

from collections.abc import Mapping
from dataclasses import dataclass

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.filecoin.kinds import Kind

SYNTHESIS = "cuzk_synthesis"
GPU = "cuzk_gpu"
WINDOW_POST = "cuzk_window_post"
WINNING_POST = "cuzk_winning_post"

STEPS = ("plan", "synthesize", "prove", "assemble")

UNPOOLED_TASKS = {"plan": 2, "assemble": 1}
"""At once, in each sealing DAG. They hold executor slots while they wait, and PoSt needs one."""

_HOUSEKEEPING_TASKS = 2
"""Those of `cuzk_inbox` and `cuzk_maintenance`."""

_DESCRIPTIONS = {
    SYNTHESIS: "Synthesis of PoRep and SnapDeals partitions",
    GPU: "Proving of PoRep and SnapDeals: a slot for each pipeline",
    WINDOW_POST: "Every step of WindowPoSt",
    WINNING_POST: "WinningPoSt",
}

_POST_POOLS = {Kind.WINDOW_POST: WINDOW_POST, Kind.WINNING_POST: WINNING_POST}


@dataclass(frozen=True)
class Pool:
    name: str
    slots: int
    description: str


def pool_for(kind: Kind, step: str) -> str | None:
    """PoSt has pools of its own, so it never waits for a slot that sealing holds."""
    return _POST_POOLS.get(kind) or {"synthesize": SYNTHESIS, "prove": GPU}.get(step)


def pools_of(slots: Mapping[str, int]) -> list[Pool]:
    return [Pool(name, slots.get(name, 0), text) for name, text in _DESCRIPTIONS.items()]


def wanted_pools(slots: int, threads: int, role: str = "all") -> list[Pool]:
    """What one host adds to them. `slots` is the number of pipelines on all its devices."""
    proving = {GPU: slots, WINDOW_POST: slots + 1, WINNING_POST: 1}
    shares = {
        # A synthesis takes one core, and more than eight cannot be kept up with by one pipeline.
        "all": proving | {SYNTHESIS: max(2, min(threads - 1, 8 * slots))},
        "synthesis": {SYNTHESIS: max(2, threads - 1)},
        "proving": proving,
    }
    return pools_of(shares.get(role, {}))


def executor_slots(pool_slots: int) -> int:
    """The least `[core] parallelism` with which PoSt never waits for the executor."""
    sealing_kinds = sum(not kind.is_post for kind in Kind)
    return pool_slots + sealing_kinds * sum(UNPOOLED_TASKS.values()) + _HOUSEKEEPING_TASKS


def pools_for(kind: Kind) -> set[str]:
    """Those that our own DAG for this kind needs."""
    return {pool for step in STEPS if (pool := pool_for(kind, step))}


def pool_fault(name: str, slots: int | None, needed: float = 1) -> ConfigurationError | None:
    """Why a task would wait in this pool for ever. `slots` is None if it does not exist."""
    if slots is not None and not 0 <= slots < needed:  # A pool of -1 slots is unlimited.
        return None
    problem = (
        "does not exist" if slots is None else f"has {slots} slots, and a task needs {needed:g}"
    )
    return ConfigurationError(f"the pool {name} {problem}", "Run `airflow-cuzk pools sync`.")
