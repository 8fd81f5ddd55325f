"""Options and output that the commands share. Results go to stdout, and the rest to stderr."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.filecoin.kinds import FLAG_HELP, Kind, option_name
from airflow_provider_cuzk.settings import Settings
from airflow_provider_cuzk.utils.deadlines import DEADLINE_HELP, parse_deadline

if TYPE_CHECKING:
    from airflow_provider_cuzk.dag_runs.base import Task
    from airflow_provider_cuzk.engine.host import Host
    from airflow_provider_cuzk.jobs.job import Job

Command = TypeVar("Command", bound=Callable[..., Any])

# No markup, so that brackets in users' paths stay text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

KINDS = click.Choice([kind.value for kind in Kind], case_sensitive=False)
OUTPUT = click.Path(dir_okay=False, path_type=Path)

kind_argument = click.argument("kind", type=KINDS, callback=lambda _, __, value: Kind(value))
size_option = click.option("--size", required=True, help="The sector size, such as 2KiB or 32GiB.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force_option = click.option("--force", is_flag=True, help="Prove again, even if a proof is stored.")
deadline_option = click.option(
    "--deadline",
    callback=lambda _, __, value: parse_deadline(value, datetime.now(UTC)),
    help=DEADLINE_HELP,
)


def input_options(command: Command) -> Command:
    """The input file, and the flags for what it does not carry."""
    for name, text in reversed(FLAG_HELP.items()):
        command = click.option(option_name(name), is_flag=name == "circuit_proofs", help=text)(
            command
        )
    command = click.option("--kind", type=KINDS, help="The kind of proof.")(command)
    return click.argument("file")(command)


def say(line: str) -> None:
    console.print(line)


def warn(line: str) -> None:
    console.print(f"Warning: {line}", style="yellow")


def this_host() -> "Host":
    from airflow_provider_cuzk.engine.host import Host
    from airflow_provider_cuzk.storage.connection import open_store

    settings = Settings.from_environment()
    return Host(settings, open_store(settings))


def reading(file: str, flags: Mapping[str, object]) -> AbstractContextManager["Job"]:
    """The job in a command's file or pipe, read inside this host's budget."""
    from airflow_provider_cuzk.engine.cancellation import StepContext
    from airflow_provider_cuzk.engine.host import Host
    from airflow_provider_cuzk.engine.reading import admitted_job

    host = Host(Settings.from_environment())
    return admitted_job(host, file, flags, StepContext(), allow_streams=True)


def parsed(parse: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A callback that reads an option's text, such as a size."""

    def callback(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def emit(as_json: bool, data: object, text: str) -> None:
    click.echo(json.dumps(data, indent=2) if as_json else text)


def table(rows: list[Mapping[str, object]]) -> str:
    grid = Table(*rows[0], box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*map(str, row.values()))
    plain = Console(markup=False, emoji=False, color_system=None, width=1000)
    with plain.capture() as capture:
        plain.print(grid)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def require_writable(out: Path, *inputs: Path) -> None:
    """Checked before long work, whose result would otherwise have nowhere to go."""
    if not out.parent.is_dir():
        raise BadInputError(f"{out} cannot be written: there is no directory {out.parent}")
    if out.resolve() in inputs:
        raise BadInputError(f"--out would overwrite the input {out}")


def write_output(out: Path, content: bytes | str) -> None:
    from airflow_provider_cuzk.utils.files import atomic_write

    if out.exists() and not out.is_file():  # A pipe or a device must not be replaced.
        out.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        atomic_write(out.resolve(), content)


def progress_display() -> Progress:
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(
        TextColumn("{task.description}", markup=False),
        *columns,
        console=console,
        disable=not console.is_terminal,
    )


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields a function that advances the bar. Where stderr is a log, it prints lines."""
    with progress_display() as display:
        bar = display.add_task(description, total=total)
        if display.disable:
            say(description)

        def advance(amount: int = 1) -> None:
            before = display.tasks[0].percentage // 25
            display.advance(bar, amount)
            if display.disable and display.tasks[0].percentage // 25 > before:
                say(f"{description}: {display.tasks[0].percentage:.0f}%")

        yield advance
        display.update(bar, total=total or 1, completed=total or 1)


def task_reporter(prefix: str) -> Callable[[list["Task"]], None]:
    """Prints each task of a DAG run as it starts and as it ends."""
    shown: set[Task] = set()

    def report(tasks: list["Task"]) -> None:
        for task in tasks:
            if task not in shown and task.state in ("running", "success", "failed", "up_for_retry"):
                shown.add(task)
                say(f"{prefix}{task}: {task.state}")

    return report
