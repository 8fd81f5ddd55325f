"""A DAG of your own: proves every job in a directory, each in a run of its own."""

from pathlib import Path

from airflow.sdk import DAG, Param, task

from airflow_provider_cuzk import CuzkHook, SubmitProofOperator

with DAG(
    "prove_many_sectors",
    params={"directory": Param(type="string")},
    is_paused_upon_creation=False,
):

    @task
    def find_inputs(params: dict) -> list[str]:
        return sorted(map(str, Path(params["directory"]).glob("*.json")))

    @task
    def deliver(result: dict, params: dict) -> None:
        name = f"f0{result['miner']}-{result['kind']}-{result['job_id']}.proof"
        Path(params["directory"], name).write_bytes(CuzkHook().read_proof(result["job_id"]))

    proofs = SubmitProofOperator.partial(task_id="prove", retries=1).expand(input=find_inputs())
    deliver.expand(result=proofs.output)
