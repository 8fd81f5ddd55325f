"""The manual's routes, for anyone who has logged in to Airflow.

A page has the path that its file has in the repository, so its links work as they are written.
"""

from fastapi import Depends, FastAPI, HTTPException, Response
from fastapi.responses import FileResponse, RedirectResponse

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.deploy.manual_files import manual_files
from airflow_provider_cuzk.internals import get_user
from airflow_provider_cuzk.manual import PREFIX
from airflow_provider_cuzk.manual.pages import as_html
from airflow_provider_cuzk.plugin import airflow_root
from airflow_provider_cuzk.plugin.rendering import render

app = FastAPI(openapi_url=None, dependencies=[Depends(get_user)])


@app.get("/{path:path}")
def page(path: str) -> Response:
    front_page = f"{airflow_root()}{PREFIX}/docs/index.md"
    if not path:
        return RedirectResponse(front_page)
    if not (file := manual_files().get(path)):
        raise HTTPException(404, "The manual has no such page")
    if file.suffix == ".png":
        return FileResponse(file)
    return render("manual.html", body=as_html(file), front=front_page, version=__version__)
