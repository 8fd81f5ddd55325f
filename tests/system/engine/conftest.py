import shutil

import pytest

from airflow_provider_cuzk.resources.page_cache import drop, resident_bytes
from airflow_provider_cuzk.utils.files import atomic_writer
from tests.support import material


@pytest.fixture
def cold_params(options, tmp_path):
    """Copies that no other test maps, so that containers pay for the pages.

    The function makes one, and returns its path.
    """
    options["parameter_cache"] = tmp_path / "parameters"
    options["parameter_cache"].mkdir()

    def copy(kind):
        original = material.parameters(kind)
        for path in original.vk_path, original.params_path:
            target = options["parameter_cache"] / path.name
            with path.open("rb") as source, atomic_writer(target) as file:
                shutil.copyfileobj(source, file)
        drop(target)
        assert resident_bytes(target) == 0
        return target

    yield copy
    shutil.rmtree(options["parameter_cache"])
