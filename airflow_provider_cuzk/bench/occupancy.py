"""How much of the time the devices were at work, from the steps' reports."""

from dataclasses import dataclass

from airflow_provider_cuzk.jobs.records import StepReport

Span = tuple[float, float]
"""A start, from that of the first step, and a length."""


@dataclass(frozen=True)
class Occupancy:
    lanes: dict[str, list[Span]]
    """One for synthesis, and one for each device."""
    busy_seconds: float
    """The mean of the devices."""
    busy_share: float
    """Of the time from the start of the first proof to the end of the last."""


def occupancy(reports: list[StepReport], devices: int) -> Occupancy:
    steps = [each for each in reports if each.partition is not None]
    first = min(each.started_at for each in steps)
    lanes: dict[str, list[Span]] = {"synthesis": []}
    for each in sorted(steps, key=lambda report: report.started_at):
        lane = lanes.setdefault(each.device if each.step == "prove" else "synthesis", [])
        lane.append(((each.started_at - first).total_seconds(), each.seconds))
    proving = list(lanes.values())[1:]
    busy = sum(map(_covered, proving)) / devices
    end = max(start + length for lane in proving for start, length in lane)
    return Occupancy(lanes, busy, busy / (end - min(lane[0][0] for lane in proving)))


def _covered(spans: list[Span]) -> float:
    """Two partitions on one device count once."""
    total = reached = 0.0
    for start, length in spans:
        total += max(0, start + length - max(start, reached))
        reached = max(reached, start + length)
    return total
