"""How much of the time the devices were at work, from the steps' reports."""

from dataclasses import dataclass

from airflow_provider_cuzk.jobs.records import StepReport

Span = tuple[float, float]
"""A step's start, counted from that of the first step, and its length, in seconds."""


@dataclass(frozen=True)
class Occupancy:
    """When the steps ran, and how busy they kept the devices."""

    lanes: dict[str, list[Span]]
    """The spans of synthesis, and those of each device."""
    busy_seconds: float
    """The time that a device was at work, as the mean of all devices."""
    busy_share: float
    """That time as a fraction of the time from the first proof's start to the last one's end."""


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
    """The seconds that sorted spans cover. Two partitions on one device count once."""
    total = reached = 0.0
    for start, length in spans:
        total += max(0, start + length - max(start, reached))
        reached = max(reached, start + length)
    return total
