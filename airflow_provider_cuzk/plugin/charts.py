"""Memory over time against the limit, as coordinates for an SVG."""

import math
from dataclasses import dataclass

from airflow_provider_cuzk.jobs.records import StepReport

WIDTH, HEIGHT = 400, 130


@dataclass(frozen=True)
class Curve:
    """The lines of one step in a memory chart."""

    report: StepReport
    is_finished: bool
    private: str
    with_cache: str
    limit: str
    """The `points` of a polyline, as are the two fields above."""


@dataclass(frozen=True)
class MemoryChart:
    """The curves of a chart, and the position and the value of each tick on its axes."""

    curves: list[Curve]
    byte_ticks: list[tuple[float, int]]
    second_ticks: list[tuple[float, float]]


def memory_chart(finished: list[StepReport], unfinished: list[StepReport]) -> MemoryChart | None:
    """Charts the steps' memory, or returns None if none has samples.

    Each step's time counts from its own start.
    """
    reports = [each for each in (*finished, *unfinished) if each.series]
    if not reports:
        return None
    used = max(private + cached for each in reports for _, private, cached in each.series)
    most = max(used, *(each.limit_bytes or 1 for each in reports))
    step = 1 << max(0, math.ceil(math.log2(most / 4)))
    top = step * (most // step + 1)
    span = max(0.1, *(each.series[-1][0] for each in reports))

    def line(points: list[tuple[float, int]]) -> str:
        return " ".join(f"{WIDTH * x / span:.1f},{HEIGHT * (1 - y / top):.1f}" for x, y in points)

    curves = [
        Curve(
            each,
            each in finished,
            line([(at, private) for at, private, _ in each.series]),
            line([(at, private + cached) for at, private, cached in each.series]),
            line([(at, each.limit_bytes) for at in (0, each.series[-1][0]) if each.limit_bytes]),
        )
        for each in reports
    ]
    return MemoryChart(
        curves,
        [(HEIGHT * (1 - count / top), count) for count in range(0, top + 1, step)],
        [(WIDTH * half / 2, span * half / 2) for half in range(3)],
    )
