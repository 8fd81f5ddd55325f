"""The provider as Airflow finds it, with nothing configured and nothing running."""

import json
import subprocess
import sys

from tests.support.material import ROOT

STEPS = ["proof.assemble", "proof.partition.prove", "proof.partition.synthesize", "proof.plan"]

PARSE = """
import json, runpy, socket, sys
from airflow.sdk import DAG
before = set(sys.modules)
socket.socket.connect = None
dags = [each for path in sys.argv[1:] for each in runpy.run_path(path).values()]
import airflow_provider_cuzk.manual, airflow_provider_cuzk.plugin
tasks = {dag.dag_id: sorted(dag.task_ids) for dag in dags if isinstance(dag, DAG)}
docs = {dag.dag_id: dag.doc_md for dag in dags if isinstance(dag, DAG)}
print(json.dumps({"tasks": tasks, "docs": docs, "loaded": sorted(set(sys.modules) - before)}))
"""


def last_line(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_dags_parse_cheaply_and_keep_their_ids():
    parsed = json.loads(
        last_line("-c", PARSE, *ROOT.glob("dags/*.py"), *ROOT.glob("examples/*.py"))
    )
    for dag_id in "cuzk_porep", "cuzk_window_post", "cuzk_snap_deals":
        assert parsed["tasks"][dag_id] == STEPS
    assert parsed["tasks"]["cuzk_winning_post"] == ["prove"]
    assert (parsed["tasks"]["cuzk_inbox"], parsed["tasks"]["cuzk_maintenance"]) == (
        ["sweep"],
        ["tidy"],
    )
    for path in ROOT.glob("dags/*.py"):
        text = parsed["docs"][path.stem]
        assert [task for task in parsed["tasks"][path.stem] if f"`{task}`" not in text] == []
    assert not {"numpy", "cupy", "docker", "airflow_provider_cuzk._native"} & set(parsed["loaded"])


def test_airflow_lists_the_provider_and_its_settings():
    providers = json.loads(last_line("-m", "airflow", "providers", "list", "--output", "json"))
    assert "airflow-provider-cuzk" in [each["package_name"] for each in providers]
    assert last_line("-m", "airflow", "config", "get-value", "cuzk", "launcher") == "auto"
