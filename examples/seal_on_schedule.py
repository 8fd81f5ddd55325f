"""A DAG of your own: every five minutes, a task fetches a commit-1 output and a group proves it.

Set the Airflow Variable `commit1_directory`, and put commit-1 files there as `NAME.json`. If they
do not name their miner, give the group `miner=`.
"""

import json
from pathlib import Path

from airflow.sdk import DAG, Variable, task
from airflow.sdk.exceptions import AirflowSkipException

from airflow_provider_cuzk import CuzkHook, ProofTaskGroup

with DAG("seal_on_schedule", schedule="*/5 * * * *", max_active_runs=1):

    @task
    def next_file() -> str:
        files = sorted(Path(Variable.get("commit1_directory")).glob("*.json"))
        if waiting := [file for file in files if not file.with_suffix(".proof").exists()]:
            return str(waiting[0])
        raise AirflowSkipException("Every file has its proof")

    # This stands for any task that makes the job itself, such as a call to your miner. XCom keeps
    # what it returns in Airflow's database, so for a mainnet file of 50 MB, pass the path instead.
    @task
    def fetch(file: str) -> dict:
        return json.loads(Path(file).read_text())

    @task
    def deliver(result: dict, file: str) -> None:
        Path(file).with_suffix(".proof").write_bytes(CuzkHook().read_proof(result["job_id"]))

    file = next_file()
    proof = ProofTaskGroup(kind="porep", input=fetch(file), job_name=file, retries=3)
    deliver(proof.output, file)
