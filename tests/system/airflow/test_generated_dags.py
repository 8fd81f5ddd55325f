"""Whatever is built around our parts makes a run in PostgreSQL, or fails at parse time."""

import shutil
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from airflow_provider_cuzk.filecoin.kinds import Kind
from tests.support import cluster, material, runs
from tests.support.waiting import until

SEEDS = range(60)
OURS = "PlanProofOperator", "SynthesizeOperator", "ProveOperator", "ProveJobOperator"


@pytest.fixture(scope="module")
def generated(airflow):
    """The DAGs that were accepted, and the descriptions of those that were refused."""

    def found(seed):
        names = f"generated_{seed}", f"refused_{seed}"
        return [dag for name in names if (dag := airflow.client.call("GET", f"dags/{name}"))]

    folder = airflow.settings.home / "dags"
    added = Path(shutil.copy(Path(__file__).with_name("generated_dags") / "generated.py", folder))
    until(lambda: found(SEEDS[-1]), interval=1)
    assert airflow.client.call("GET", "importErrors")["import_errors"] == []
    yield [dag for seed in SEEDS for dag in found(seed)]
    added.unlink()


def test_each_dag_makes_a_run_or_names_its_fault(airflow, generated):
    assert len(generated) == len(SEEDS)
    weights, causes = defaultdict(set), set()
    for dag in generated:
        if dag["dag_id"].startswith("refused"):
            (planted,) = (tag["name"] for tag in dag["tags"])
            assert planted in dag["description"]
            causes.add(planted)
            continue
        assert not dag["tags"]
        run = airflow.client.trigger(dag["dag_id"], {})
        for task in runs.task_instances(airflow.client, run):
            kind = next((kind for kind in Kind if f".{kind}" in task["task_id"]), None)
            is_ours = task["operator"] in (*OURS, "AssembleProofOperator")
            weights[kind.priority if is_ours else "theirs"].add(task["priority_weight"])
        airflow.client.call("DELETE", run.path)
    assert len(causes) == 4
    ranked = [weights[each] for each in ("theirs", 0, 1, 2)]
    assert all(max(lower) < min(higher) for lower, higher in pairwise(ranked))
    assert max(weights["theirs"]) < 1000
    airflow.require_alive()


@pytest.mark.slow
@pytest.mark.timeout(3000)
def test_the_small_ones_end_green(airflow, generated, tmp_path):
    client = airflow.client
    inputs = {kind.value: str(material.job_file(tmp_path, kind, variant=40)) for kind in Kind}
    accepted = [dag for dag in generated if dag["timetable_summary"] in (None, "None")]
    names = [dag["dag_id"] for dag in accepted if dag["dag_id"].startswith("generated")]
    small = [
        name for name in names if client.call("GET", f"dags/{name}/tasks")["total_entries"] < 30
    ]
    assert len(small) >= 4
    for name in small:
        cluster.set_paused(airflow, name, False)
        run = client.trigger(name, {"inputs": inputs})
        assert client.wait(run) == "success", client.failure(run)
