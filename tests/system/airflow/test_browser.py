"""Airflow's UI and the Proving page, in Chromium."""

import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.dag_runs.submit import submit_job
from tests.support import runs
from tests.support.browser import picture
from tests.support.faults import Trial

MARKUP = "<img src=x onerror=document.title='run'><b>{{ 7 * 7 }}"
AGAIN = {"proof.partition.prove[1]", "proof.assemble"}


def trigger_from_the_form(airflow, page, job, name):
    page.goto(f"{airflow.url}/dags/cuzk_window_post")
    page.get_by_role("button", name="Trigger").first.click()
    dialog = page.get_by_role("dialog")
    dialog.locator("#element_input").fill(str(job.source))
    dialog.locator("#element_job_name").fill(name)
    dialog.locator("#element_job_name").blur()
    picture(page, "form")
    dialog.get_by_role("button", name="Trigger", exact=True).click()
    page.wait_for_url(re.compile("/runs/"))
    return Run("cuzk_window_post", unquote(urlsplit(page.url).path.split("/runs/")[1]))


def assert_only_the_partition_ran_again(client, run, before):
    assert client.wait(run) == "success"
    assert {
        task for task, count in runs.tries(client, run).items() if count != before[task]
    } == AGAIN


@pytest.mark.slow
def test_a_failed_partition_is_cleared_in_airflows_grid(airflow, log_in, subject):
    job, client, page = subject(3), airflow.client, log_in()
    mend = job.obstruct(1)
    run = trigger_from_the_form(airflow, page, job, "deadline 17")
    assert client.wait(run) == "failed"
    before = runs.tries(client, run)
    page.goto(f"{airflow.url}/{run.page}")
    page.get_by_role("button", name="Expand all task groups").click()
    page.locator(f'a[href*="/tasks/proof.partition.prove"][id*="{run.run_id}"]').click()
    expect(page.get_by_role("row").filter(has_text="partition 0")).to_have_count(1)
    expect(page.get_by_role("row").filter(has_text="partition 0")).to_contain_text("Success")
    failed = page.get_by_role("row").filter(has_text="partition 1")
    expect(failed).to_contain_text("Failed")
    page.mouse.move(1000, 800)  # Away from the grid, whose tooltip covers the row.
    picture(page, "grid")
    failed.get_by_role("link").first.click()
    expect(page.get_by_text("clear this task with its downstream tasks").last).to_be_visible()
    picture(page, "log")

    mend()
    page.get_by_role("button", name="Press shift+c to clear").click()
    expect(page.get_by_role("dialog")).to_contain_text("proof.assemble")
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert_only_the_partition_ran_again(client, run, before)
    page.goto(f"{airflow.url}/{run.page}")
    expect(page.get_by_test_id("state-badge").filter(has_text="Success").first).to_be_visible()
    job.assert_proved_cleanly()


def test_a_failed_partition_is_retried_by_our_button(airflow, log_in, subject):
    job, client, page = subject(3), airflow.client, log_in()
    mend = job.obstruct(1)
    run = trigger_from_the_form(airflow, page, job, "deadline 18")
    assert client.wait(run) == "failed"
    before = runs.tries(client, run)

    watcher = log_in("watcher")
    watcher.goto(f"{airflow.url}/{run.page}/plugin/proving-run")
    expect(watcher.frame_locator("iframe").locator(".failures")).to_contain_text("partition 1")
    expect(watcher.frame_locator("iframe").get_by_role("button")).to_have_count(0)
    watcher.close()

    page.get_by_role("link", name="Proving").first.click()
    frame = page.frame_locator("iframe")
    frame.get_by_label("Miner").fill("t01000")
    frame.get_by_label("Sector").fill("3")
    frame.get_by_role("button", name="Search").click()
    frame.locator("#jobs").get_by_role("link", name="deadline 18").click()
    expect(frame.locator(".failures")).to_contain_text(str(job.files.partition(1).proof))
    expect(frame.get_by_role("link", name="Download proof")).to_have_count(0)
    picture(page, "run-failed")

    mend()
    frame.get_by_role("button", name="Retry failed partitions").click()
    expect(frame.locator(".failures")).to_have_count(0)
    with page.expect_download() as download:
        frame.get_by_role("link", name="Download proof").click()
    assert download.value.path().read_bytes() == job.files.read_proof()
    assert_only_the_partition_ran_again(client, run, before)
    expect(frame.locator(".trail .badge")).to_have_text("success")
    expect(frame.locator(".chart .limit")).to_have_count(6)
    expect(frame.locator(".timeline").get_by_text("cpu of ")).to_have_count(3)
    picture(page, "run-retried")
    frame.get_by_role("link", name=run.run_id).click()
    expect(page.get_by_role("link", name="Task Instances")).to_be_visible()
    job.assert_proved_cleanly()


def test_markup_in_a_name_or_an_error_stays_text(airflow, log_in, tmp_path):
    source = tmp_path / MARKUP
    run = airflow.client.trigger("cuzk_window_post", {"input": str(source), "job_name": MARKUP})
    page = log_in()
    assert airflow.client.wait(run) == "failed"
    page.goto(f"{airflow.url}/cuzk/")
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.locator(".failures")).to_contain_text(f"{source} cannot be read")
    assert (page.title(), page.locator("img").count()) == ("Proving", 0)


@pytest.mark.slow
def test_the_overview_shows_reservations_waiters_and_queues(airflow, log_in, subject):
    job, page = subject(5), log_in()
    with ExitStack() as stalls:
        for index in range(5):  # Two get a pipeline, one only a slot, and the rest neither.
            stalls.enter_context(job.stalled("prove", index))
        trial = Trial(
            airflow, job, "cuzk_window_post", {"job_name": "deadline 19", "deadline": "30m"}
        )
        page.get_by_role("link", name="Proving").click()
        frame = page.frame_locator("iframe")
        for text in (
            re.compile(r"proving partition \d of window-post"),
            "waits for a free pipeline on cpu",
            "Parameters of window-post at 2KiB",
            "Circuit of window-post at 2KiB",
            airflow.host.budget.source,
        ):
            expect(frame.locator("#hosts")).to_contain_text(text)
        expect(frame.locator("#devices")).to_contain_text("in use")
        expect(frame.locator("#queues")).to_contain_text(
            re.compile("1 in progress.*slot, up to", re.S)
        )
        picture(page, "overview")
        page.emulate_media(color_scheme="dark")
        page.goto(f"{airflow.url}/{trial.run.page}/plugin/proving-run")
        expect(frame.locator("html")).to_have_class("dark")
        picture(page, "run-tab-dark")
    trial.assert_proved_cleanly()


def remove_failed_posts(client):
    """Those of other tests could be due sooner, and the banner shows only five."""
    while failed := {
        Run(**job["run"]) for job in client.ask_page("queue")["jobs"] if job["state"] == "failed"
    }:
        for run in failed:
            runs.mark_run_failed(client, run)
            client.call("DELETE", run.path)


def test_failed_posts_are_in_the_banner_and_one_button_retries_those_listed(
    airflow, log_in, subject
):
    jobs, page = {name: subject() for name in ("red one", "red two", "left out")}, log_in()
    remove_failed_posts(airflow.client)
    mends = [job.obstruct() for job in jobs.values()]
    started = [
        submit_job(
            airflow.client,
            airflow.host.store,
            job.job,
            job_name=name,
            deadline=datetime.now(UTC) + timedelta(minutes=9),
        )
        for name, job in jobs.items()
    ]
    assert {airflow.client.wait(run) for run in started} == {"failed"}
    page.goto(f"{airflow.url}/cuzk/")
    line = page.locator("#banner li").filter(has_text="red one")
    expect(line).to_contain_text(re.compile(r"of f01000\s+has failed.\s+It is due in \d min"))
    expect(line).to_contain_text(str(jobs["red one"].files.partition(0).proof))
    expect(line.locator("time")).not_to_have_text(line.locator("time").inner_text())
    expect(page.locator("#queues")).to_contain_text(re.compile(r"\d+ failed"))

    watcher = log_in("watcher")
    watcher.goto(page.url)
    expect(watcher.locator("#banner")).to_contain_text("red one")
    expect(watcher.get_by_role("button")).to_have_text(["Search"])
    watcher.close()

    for mend in mends:
        mend()
    page.get_by_label("Name").fill("RED ")
    page.get_by_label("State").select_option("failed")
    page.get_by_label("Kind").select_option("window-post")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#jobs").get_by_role("link")).to_have_text(["red two", "red one"])
    expect(page.locator("#jobs")).to_contain_text("0 of 1")
    page.get_by_role("button", name="Retry 2 failed jobs").click()
    expect(page.locator("#jobs")).to_contain_text("No job found")
    assert [airflow.client.wait(run) for run in started] == ["success", "success", "failed"]
    expect(page.locator("#banner")).not_to_contain_text("red one")
    page.locator("#banner li").filter(has_text="left out").get_by_role("button").click()
    expect(page.locator("#banner")).not_to_contain_text("left out")
    assert airflow.client.wait(started[2]) == "success"


def test_the_list_of_providers_and_the_docs_menu_lead_to_the_manual(airflow, log_in):
    page = log_in()
    page.goto(f"{airflow.url}/providers")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="airflow-provider-cuzk").click()
    manual = opened.value
    manual.locator('a[href="guides/monitoring.md"]').first.click()
    expect(manual.get_by_role("img").first).to_have_js_property("complete", True)
    assert manual.get_by_role("img").first.evaluate("image => image.naturalWidth") > 500
    picture(manual, "manual")

    page.get_by_role("button", name="Docs").click()
    with page.context.expect_page() as opened:
        page.get_by_text("Proving manual").click()
    expect(opened.value.get_by_role("heading", name="Getting started")).to_be_visible()
