"""The provider's own DAGs, for `[dag_processor] dag_bundle_config_list`."""

from pathlib import Path
from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle


class CuzkDagBundle(LocalDagBundle):
    """Gives Airflow the DAGs that are installed with this package."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(path=str(Path(__file__).with_name("dags").resolve()), **kwargs)
