import pytest

from tests.support import material


def pools(airflow):
    return {pool["name"]: pool["slots"] for pool in airflow.client.call("GET", "pools")["pools"]}


@pytest.mark.parametrize("problem", ["does not exist", "has 0 slots"])
def test_a_missing_or_small_pool_is_an_error_at_submission(airflow, cuzk, tmp_path, problem):
    before, source = pools(airflow), material.job_file(tmp_path, "porep")
    assert {"cuzk_synthesis", "cuzk_gpu", "cuzk_window_post", "cuzk_winning_post"} <= before.keys()
    airflow.client.call("DELETE", "pools/cuzk_gpu")
    try:
        if "slots" in problem:
            airflow.client.call("POST", "pools", json={"name": "cuzk_gpu", "slots": 0})
        assert f"cuzk_gpu {problem}" in cuzk.refusal("submit", source)
        assert "pools sync" in cuzk("doctor", status=1).stdout
    finally:
        cuzk("pools", "sync")
    assert pools(airflow) == before
    cuzk("doctor")


def test_older_jobs_finish_first(airflow, tmp_path):
    client = airflow.client
    sources = [material.job_file(tmp_path, "window-post", sectors=3, variant=n) for n in (7, 8, 9)]
    started = [client.trigger("cuzk_window_post", {"input": str(each)}) for each in sources]
    assert [client.wait(run) for run in started] == ["success"] * 3
    tasks = [client.call("GET", f"{run.path}/taskInstances")["task_instances"] for run in started]
    weights = [[task["priority_weight"] for task in own if task["map_index"] >= 0] for own in tasks]
    assert min(weights[0]) > max(weights[1])
    assert min(weights[1]) > max(weights[2])
    ends = [max(task["end_date"] for task in own) for own in tasks]
    assert ends[0] < ends[2]
