"""The kit's command: starts tasks until all have ended or its time is up."""

import argparse
import fcntl
import subprocess
import sys
import time
from pathlib import Path

from airflow_provider_cuzk.utils.files import require_writable
from gpu_kit.catalogue import LARGE_KINDS, Task, all_tasks, preparations, stages
from gpu_kit.report import describe_tasks, write_report
from gpu_kit.schedule import Schedule
from gpu_kit.tasks import Tasks
from gpu_kit.workspace import Workspace

FAILED, REFUSED, RUN_AGAIN, INTERRUPTED = 1, 2, 75, 130

_POLL_SECONDS = 0.2
_PROBE_SECONDS = 120


class RefusedError(Exception):
    """The kit cannot run here and now."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="run",
        allow_abbrev=False,
        description="Test and time the CUDA back end on this machine's card, and write a report.",
        epilog=f"Exit status: 0 done, {FAILED} a stage failed, {REFUSED} no card or bad usage, "
        f"{RUN_AGAIN} run it again to go on.",
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help="run only these stages")
    add("--rehearse", action="store_true", help="use 2KiB sectors and no GPU")
    add("--minutes", type=float, default=9, help="return after so long (default: 9)")
    add("--work", type=Path, metavar="DIR", help="keep all files here (default: in /var/tmp)")
    add("--out", type=Path, metavar="DIR", help="write the report here (default: under --work)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--redo", action="store_true", help="first forget the results of the stages")
    add("--list", action="store_true", help="list the stages with their states")
    add("--stop", action="store_true", help="stop the work in the background")
    add("--clean", action="store_true", help="stop it, and remove the parameters")
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    given = parser.parse_intermixed_args(arguments)
    known = [stage.name for stage in stages(given.rehearse)]
    if unknown := [name for name in given.stages if name not in known]:
        parser.error(f"there is no stage {unknown[0]}. The stages are {', '.join(known)}.")
    deadline = time.monotonic() + 60 * given.minutes
    run = Run(Workspace(given.work, given.rehearse), given.stages, given.out)
    if given.list:
        run.list_stages()
        return 0
    try:
        with (given.work / "run.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RefusedError(f"another `run` is using {given.work}") from None
            if given.stop or given.clean:
                run.stop(remove_parameters=given.clean)
                return 0
            run.begin(redo=given.redo)
            return run.until(deadline)
    except (RefusedError, OSError, subprocess.TimeoutExpired) as error:
        print(f"Error: {error}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        run.stop(remove_parameters=False)
        return INTERRUPTED


class Run:
    """One use of the command."""

    def __init__(self, workspace: Workspace, named: list[str], out: Path | None) -> None:
        self._workspace, self._tasks, self._named = workspace, Tasks(workspace), named
        self._stages, self._out = stages(workspace.rehearsal), out or workspace.root
        self._chosen = [stage for stage in self._stages if stage.name in named or not named]

    def list_stages(self) -> None:
        described = describe_tasks(self._tasks, self._schedule())
        for stage in self._stages:
            print(f"{stage.name:<18}{stage.purpose:<52}{described[stage.name]['state']}")

    def stop(self, *, remove_parameters: bool) -> None:
        for name in self._tasks.running():
            self._tasks.stop(name)
            print(f"{name}: stopped")
        for kind in LARGE_KINDS if remove_parameters else ():
            self._tasks.remove_parameters(kind)
        if self._workspace.machine.exists():  # Or the report would say that they still run.
            self._write_report()

    def begin(self, *, redo: bool) -> None:
        """Checks the machine, and clears away what must be done anew."""
        try:  # The report is written last, on a machine that is paid for by the hour.
            require_writable(self._out)
        except OSError as error:
            raise RefusedError(f"{self._out} cannot be written: {error.strerror}") from None
        tasks, workspace = self._tasks, self._workspace
        workspace.kernels(tuned=False).mkdir(parents=True, exist_ok=True)
        for stage in self._stages:
            if tasks.is_outdated(stage.name) or (redo and stage in self._chosen):
                tasks.stop(stage.name)
        if not self._running_stages():  # A second context on the card would disturb one.
            probe = subprocess.run(
                workspace.command("machine"),
                env=workspace.environment(),
                capture_output=True,
                text=True,
                timeout=_PROBE_SECONDS,
            )
            if probe.returncode:
                raise RefusedError(probe.stderr.strip())
        for stage in self._chosen if redo else ():
            tasks.forget(stage.name)
            for task in preparations(stage.kind) if stage.kind else ():
                if tasks.status(task.name) == "failed":
                    tasks.forget(task.name)
        tasks.discard_outdated_scratch()

    def until(self, deadline: float) -> int:
        """Keeps tasks going until the deadline, and returns the command's exit status."""
        watched = set(self._tasks.running())
        self._write_report()
        while True:
            schedule = self._schedule()
            for name in sorted(watched - set(schedule.running)):
                watched.remove(name)
                self._note_end(name)
            schedule = self._schedule()
            if not schedule.pending and not watched & {stage.name for stage in self._chosen}:
                break
            others_run = any(stage not in self._chosen for stage in self._running_stages())
            for task in [] if others_run else schedule.to_start():
                if task.name not in watched:
                    self._tasks.start(task.name)
                    watched.add(task.name)
                    _say(f"{task.name}: started")
            if time.monotonic() > deadline:
                break
            time.sleep(_POLL_SECONDS)
        return self._conclude()

    def _note_end(self, name: str) -> None:
        tasks = self._tasks
        if not tasks.outcome(name):  # Or it would be started again without end.
            tasks.record(name, "failed", "it was killed", 0, [])
        outcome = tasks.outcome(name)
        assert outcome
        _say(f"{name}: {outcome['status']} after {outcome['seconds']:.0f} s. {outcome['reason']}")
        if outcome["status"] == "failed":
            print(tasks.log_tail(name, 15), flush=True)
        self._write_report()

    def _conclude(self) -> int:
        schedule, path = self._schedule(), self._write_report()
        print(f"The report is {path}")
        if schedule.running:
            print(f"These go on in the background, until --stop: {', '.join(schedule.running)}")
        failed = [
            stage.name
            for stage in self._chosen
            if schedule.statuses[stage.name] == "failed"
            or not (schedule.statuses[stage.name] or stage in schedule.pending)
        ]
        if failed:
            print(f"These failed or could not run, and --redo tries again: {', '.join(failed)}")
        if schedule.pending:
            print(f"Run it again for: {', '.join(stage.name for stage in schedule.pending)}")
            return RUN_AGAIN
        return FAILED if failed else 0

    def _running_stages(self) -> list[Task]:
        running = self._tasks.running()
        return [stage for stage in self._stages if stage.name in running]

    def _schedule(self) -> Schedule:
        # In this order, a task that ends meanwhile never looks as if it had not begun.
        running = self._tasks.running()
        statuses = {name: self._tasks.status(name) for name in all_tasks(self._workspace.rehearsal)}
        return Schedule(self._chosen, statuses, running, insists=bool(self._named))

    def _write_report(self) -> Path:
        return write_report(self._tasks, self._schedule(), self._out)


def _say(line: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {line.strip()}", flush=True)
