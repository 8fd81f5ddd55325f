"""`jobs list` and `jobs show`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from airflow_provider_cuzk.cli import common
from airflow_provider_cuzk.cli.jobs import shared
from airflow_provider_cuzk.cli.jobs.shared import moment, plain
from airflow_provider_cuzk.utils.units import format_duration, format_size

if TYPE_CHECKING:
    from airflow_provider_cuzk.jobs.records import StepReport
    from airflow_provider_cuzk.monitoring.catalogue import Catalogue
    from airflow_provider_cuzk.monitoring.details import Details
    from airflow_provider_cuzk.monitoring.entries import JobEntry


@click.command("list")
@shared.filter_options
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@common.json_option
def list_(limit: int, as_json: bool, **texts: str | None) -> None:
    """List the newest jobs, with a row for each attempt."""
    wanted = shared.parse_filter(texts)
    with shared.open_catalogue() as catalogue:
        found = catalogue.search(wanted, limit + 1)
    jobs, has_more = found[:limit], len(found) > limit
    data = {
        "jobs": [job.model_dump(mode="json") for job in jobs],
        "has_more": has_more,
        "airflow_answered": not catalogue.outage,
    }
    common.emit(as_json, data, common.table([_row(job) for job in jobs]) if jobs else "No jobs")
    if has_more and not as_json:
        common.say("There are older jobs. Raise --limit, or give a filter.")


@click.command()
@click.argument("job")
@common.json_option
def show(job: str, as_json: bool) -> None:
    """Show a job's attempts, its steps and where its proof is. For a run, show each of its jobs."""
    with shared.open_catalogue() as catalogue:
        found, run = catalogue.find(job)
        groups = [[each] for each in found] if run else [found]
        described = [_describe(catalogue, attempts) for attempts in groups]
    data = {"jobs": [facts for facts, _ in described], "airflow_answered": not catalogue.outage}
    common.emit(as_json, data, "\n\n".join(text for _, text in described))


def _describe(catalogue: "Catalogue", attempts: list["JobEntry"]) -> tuple[dict[str, Any], str]:
    from airflow_provider_cuzk.monitoring.details import Details, details_of

    job, client = attempts[0], catalogue.client
    stored = catalogue.stored(job.job_id) if job.job_id else None
    details = details_of(*stored, client.settings) if stored else Details()
    url = client.page(job.run) if job.run else None
    data = job.model_dump(mode="json") | details.model_dump(mode="json")
    data["reports"] = [report.summary() for report in details.reports]
    data |= {"url": url, "attempts": [each.model_dump(mode="json") for each in attempts]}
    lines = _fields(job, details) | {"Page": url}
    parts = ["\n".join(f"{name:<9} {plain(value)}" for name, value in lines.items() if value)]
    if details.reports:
        parts.append(common.table([_step_row(report) for report in details.reports]))
    if attempts[1:]:
        parts.append(common.table([_row(each) for each in attempts]))
    return data, "\n\n".join(parts)


def _fields(job: "JobEntry", details: "Details") -> dict[str, object]:
    from airflow_provider_cuzk.jobs.sectors.listing import as_ranges

    proof = details.proof and f"{details.proof} ({details.parameters} parameters)"
    return {
        "Job": job.job_id or "not planned yet",
        "Name": job.name,
        "Kind": f"{job.kind} {job.size or ''}",
        "Miner": job.miner,
        "Sectors": plain(as_ranges(details.sector_numbers), 200) or _sectors(job),
        "State": job.state + (", and its DAG is paused" if job.is_paused and job.is_open else ""),
        "Cause": job.cause,
        "Proved": job.partitions and f"{job.proved} of {job.partitions} partition(s)",
        "Since": f"{moment(job.since)} UTC",
        "Deadline": job.deadline and f"{moment(job.deadline)} UTC",
        "Ended": job.ended_at and f"{moment(job.ended_at)} UTC",
        "Members": " ".join(details.members),
        "Input": details.input,
        "Proof": proof or (details.problem and f"none, because {details.problem}"),
        "Run": _run(job),
    }


def _row(job: "JobEntry") -> Mapping[str, object]:
    cells = {
        "job": (job.job_id or "")[: shared.SHORT_ID],
        "name": plain(job.name, 40),
        "kind": job.kind,
        "miner": job.miner,
        "sectors": _sectors(job),
        "state": job.state,
        "proved": job.partitions and f"{job.proved}/{job.partitions}",
        "since (UTC)": moment(job.since),
        "run": _run(job),
        "cause": plain(job.cause, 80),
    }
    return {name: plain(value or "-", 250) for name, value in cells.items()}


def _step_row(report: "StepReport") -> Mapping[str, object]:
    return {
        "step": report.step,
        "partition": "-" if report.partition is None else report.partition,
        "host": plain(report.host),
        "device": plain(report.device),
        "time": format_duration(report.seconds),
        "memory": format_size(report.peak_bytes),
    }


def _sectors(job: "JobEntry") -> str:
    if job.sectors > 1:
        return f"{job.sectors} in {job.first_sector}-{job.last_sector}"
    return str(job.first_sector) if job.sectors else ""


def _run(job: "JobEntry") -> str:
    return job.run.run_id if job.run else "express" if job.is_express else ""
