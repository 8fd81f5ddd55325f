"""Pictures of a benchmark's figures."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from airflow_provider_cuzk.errors import BadInputError, ConfigurationError
from airflow_provider_cuzk.utils.units import MiB

_FORMATS = (".png", ".svg", ".pdf")


def require_plottable(path: Path) -> None:
    if find_spec("matplotlib") is None:
        raise ConfigurationError("plots need matplotlib", "Install airflow-provider-cuzk[plots].")
    if path.suffix.lower() not in _FORMATS:
        raise BadInputError(f"the name of a plot must end in {', '.join(_FORMATS)}")


def bars(path: Path, title: str, groups: Mapping[str, Mapping[str, float]]) -> None:
    """`groups` has seconds, by group and then by series."""
    series = list(dict.fromkeys(name for group in groups.values() for name in group))
    axes = _axes(title, height=1.5 + 0.25 * len(groups) * len(series))
    for number, name in enumerate(series):
        rows = [(at, group[name]) for at, group in enumerate(groups.values()) if name in group]
        places = [at + (number + 0.5) * 0.8 / len(series) - 0.4 for at, _ in rows]
        drawn = axes.barh(places, [value for _, value in rows], 0.8 / len(series), label=name)
        axes.bar_label(drawn, fmt=" %.2f")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set(xlabel="seconds", xmargin=0.12)
    axes.invert_yaxis()
    _save(axes, path)


def memory(
    path: Path, title: str, series: Sequence[tuple[float, int, int]], marks: Mapping[str, float]
) -> None:
    axes, seconds = _axes(title), [point[0] for point in series]
    for column, name in (1, "private"), (2, "mapped files"):
        axes.plot(seconds, [point[column] / MiB for point in series], label=name)
    for name, at in marks.items():
        axes.axvline(at, color="grey", linewidth=0.6, linestyle=":")
        axes.annotate(name, (at, 0.98), xycoords=("data", "axes fraction"), rotation=90, va="top")
    axes.set(xlabel="seconds", ylabel="MiB", ylim=0)
    _save(axes, path)


def spans(path: Path, title: str, lanes: Mapping[str, Sequence[tuple[float, float]]]) -> None:
    """Each lane has the start and the length of its spans."""
    axes = _axes(title, height=1.8 + 0.5 * len(lanes))
    for at, each in enumerate(lanes.values()):
        axes.broken_barh(each, (at - 0.35, 0.7), color=f"C{at}", edgecolor="white", alpha=0.7)
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.set(xlabel="seconds")
    _save(axes, path)


def _axes(title: str, height: float = 4.5) -> Any:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(9, height), layout="constrained").add_subplot(title=title)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _save(axes: Any, path: Path) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside lower center", ncols=4, frameon=False)
    axes.figure.savefig(path, dpi=110)
