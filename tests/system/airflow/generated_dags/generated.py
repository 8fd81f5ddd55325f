"""DAGs that are built at random around our parts, each from a seed.

One that is refused leaves a DAG `refused_SEED`, with the cause as its description.
"""

import random
from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, TaskGroup, task, task_group

import airflow_provider_cuzk as cuzk

SEEDS = range(60)
KINDS = "porep", "snap-deals", "window-post", "winning-post"
RULES = "absolute", "downstream", "upstream"
SCHEDULES = None, "*/30 * * * *", "@daily", timedelta(hours=1), [cuzk.PROOFS], [Asset("sealed")]
DEADLINES = None, "45m", timedelta(hours=2), "{{ params.due }}", "{{ params.due | lower }}"
FAULTS = {
    "is not a deadline": {"deadline": "tomorrow"},
    "input is None": {"input": None},
    "is not a miner": {"miner": "f1miner"},
}


@task
def find(kind, params):
    return params["inputs"][kind]


@task
def use(result):
    assert result["verified"]


def some(rng, **choices):
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.4}


def task_arguments(rng):
    timeouts = [timedelta(hours=1)]
    return some(rng, weight_rule=RULES, retries=[0, 5], execution_timeout=timeouts, owner=["me"])


def group(name, **arguments):
    use(cuzk.ProofTaskGroup(name, **arguments).output)


def whole(name, **arguments):
    use(cuzk.ProveJobOperator(task_id=name, **arguments).output)


def mapped(name, input, **arguments):
    cuzk.ProveJobOperator.partial(task_id=name, **arguments).expand(input=[input, input])


def submitted(name, **arguments):
    use(cuzk.SubmitProofOperator(task_id=f"{name}_submitted", poll_interval=1, **arguments).output)


def by_hand(name, **arguments):
    def step(which):
        return {"task_id": f"{name}_{which}", **cuzk.task_defaults(arguments["kind"], which)}

    plan = cuzk.PlanProofOperator(**step("plan") | arguments)
    witnesses = cuzk.SynthesizeOperator.partial(**step("synthesize")).expand(partition=plan.output)
    proofs = cuzk.ProveOperator.partial(**step("prove")).expand(partition=witnesses.output)
    use(cuzk.AssembleProofOperator(partitions=proofs.output, **step("assemble")).output)


def add_job(rng, changes):
    kind = rng.choice(KINDS)
    given = rng.choice([lambda: find(kind), lambda: f"{{{{ params.inputs['{kind}'] }}}}"])
    arguments = {"kind": kind, "input": given(), "deadline": rng.choice(DEADLINES)}
    parts = [group, group, whole, submitted, by_hand] + [mapped] * ("input" not in changes)
    rng.choice(parts)(kind, **arguments | task_arguments(rng) | changes)


@task_group
def nested(path):
    group("proof", kind="porep", input=path)


def fill(rng, dag):
    before = [EmptyOperator(task_id=f"before_{n}", **task_arguments(rng)) for n in range(2)]
    after = EmptyOperator(task_id="after", **task_arguments(rng))
    previous = before
    for number in range(rng.choice([1, 2, 3, 12])):
        with TaskGroup(f"job_{number}", default_args=task_arguments(rng)) as job:
            add_job(rng, {})
        previous >> job >> after
        previous = rng.choice([before, job])
    if (cause := rng.choice([*FAULTS, "SubmitProofOperator", *[None] * 16])) is None:
        return
    dag.tags = {cause}
    if cause in FAULTS:
        add_job(rng, FAULTS[cause])
    else:
        nested.expand(path=["/a", "/b"])


for seed in SEEDS:
    rng = random.Random(seed)
    dag = DAG(
        f"generated_{seed}",
        schedule=rng.choice(SCHEDULES),
        params={"due": "3h", "inputs": dict.fromkeys(KINDS, "/absent")},
        default_args=task_arguments(rng),
        render_template_as_native_obj=rng.random() < 0.5,
        deadline=rng.choice([None, cuzk.deadline_alert()]),
        is_paused_upon_creation=True,
        auto_register=False,
    )
    try:
        with dag:
            fill(rng, dag)
    except Exception as error:
        dag = DAG(f"refused_{seed}", description=str(error), tags=dag.tags)
    globals()[dag.dag_id] = dag
del dag
