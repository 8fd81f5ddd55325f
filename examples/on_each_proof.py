"""A DAG of your own that runs when proofs are finished, whoever asked for them."""

from airflow.sdk import DAG, task

from airflow_provider_cuzk import PROOFS, CuzkHook

with DAG("on_each_proof", schedule=[PROOFS]):

    @task
    def send_to_chain(triggering_asset_events: dict) -> list[str]:
        # One run may stand for several proofs, and a job proved twice comes twice.
        results = {event.extra["job_id"]: event.extra for event in triggering_asset_events[PROOFS]}
        for job_id, result in results.items():
            proof = CuzkHook().read_proof(job_id)
            print(f"{result['kind']} of miner {result['miner']}: {len(proof)} bytes")
        return list(results)

    send_to_chain()
