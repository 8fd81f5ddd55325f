"""The page's routes. A plugin's are public unless it says otherwise, so the app as a whole does."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response

from airflow_provider_cuzk.dag_runs.base import Run
from airflow_provider_cuzk.errors import BadInputError, CuzkError, explain
from airflow_provider_cuzk.hooks.cuzk import airflow_settings
from airflow_provider_cuzk.internals import (
    AccessView,
    DagAccessEntity,
    DagDetails,
    DagModel,
    GetUserDep,
    SessionDep,
    get_auth_manager,
    get_user,
)
from airflow_provider_cuzk.plugin import hosts, jobs, runs
from airflow_provider_cuzk.plugin.rendering import render
from airflow_provider_cuzk.storage.connection import open_store
from airflow_provider_cuzk.storage.directory import Store
from airflow_provider_cuzk.storage.keys import current_proof

_SHOWN = DagAccessEntity.RUN, DagAccessEntity.TASK_INSTANCE, DagAccessEntity.XCOM

Text = Annotated[str, Query(max_length=250, pattern=r"^[^\x00]*$")]

app = FastAPI(openapi_url=None, dependencies=[Depends(get_user)])


def _may(user: Any, method: Any, entity: DagAccessEntity, dag_id: str) -> bool:
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    return get_auth_manager().is_authorized_dag(
        method=method, access_entity=entity, details=details, user=user
    )


def _may_see(user: Any, dag_id: str) -> bool:
    return all(_may(user, "GET", entity, dag_id) for entity in _SHOWN)


def _store() -> Iterator[Store]:
    with open_store(airflow_settings(), fail_fast=True).view() as view:
        yield view


StoreDep = Annotated[Store, Depends(_store)]


def _visible_run(
    dag_id: Text, run_id: Text, user: GetUserDep, session: SessionDep, store: StoreDep
) -> runs.RunView:
    if not _may_see(user, dag_id):
        raise HTTPException(403, "Forbidden")
    if view := runs.load(session, store, Run(dag_id, run_id)):
        return view
    raise HTTPException(404, "There is no such run")


VisibleRun = Annotated[runs.RunView, Depends(_visible_run)]


@app.get("/")
def overview(
    user: GetUserDep,
    session: SessionDep,
    store: StoreDep,
    miner: Text = "",
    sector: Text = "",
    before: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
) -> Response:
    dag_ids = [dag_id for dag_id in jobs.proving_dags(session) if _may_see(user, dag_id)]
    try:
        found, problem = jobs.search(session, store, dag_ids, miner, sector, before), None
    except BadInputError as error:
        found, problem = jobs.Page([], None), error
    sees_hosts = get_auth_manager().is_authorized_view(
        access_view=AccessView.CLUSTER_ACTIVITY, user=user
    )
    try:
        seen, outage = hosts.load(store) if sees_hosts else None, None
    except CuzkError as error:  # The queues and the jobs are in Airflow's database.
        seen, outage = None, error
    return render(
        "overview.html",
        hosts=seen,
        outage=outage,
        queues=jobs.queues(session, dag_ids),
        found=found,
        problem=problem,
        miner=miner,
        sector=sector,
    )


@app.get("/run")
def run(view: VisibleRun, user: GetUserDep) -> Response:
    """Its button calls Airflow's own route for clearing, which checks again and keeps a record."""
    may_retry = _may(user, "PUT", DagAccessEntity.TASK_INSTANCE, view.run.dag_id)
    return render("run.html", view=view, may_retry=may_retry)


@app.get("/proof")
def proof(view: VisibleRun, job: Text, store: StoreDep) -> Response:
    if job not in view.results:
        raise HTTPException(404, "This run has no such proof now")
    content = current_proof(store, job, airflow_settings())
    headers = {
        "Content-Disposition": f'attachment; filename="{store.job(job).id}.proof"',
        "Cache-Control": "no-store",
    }
    return Response(content, media_type="application/octet-stream", headers=headers)


@app.exception_handler(CuzkError)
@app.exception_handler(OSError)
def _explain(_: Request, error: Exception) -> Response:
    return render("error.html", status=503, error=explain(error))
