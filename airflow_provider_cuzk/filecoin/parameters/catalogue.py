"""Lists of parameter files in the form of Filecoin's `parameters.json`."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from airflow_provider_cuzk import _native
from airflow_provider_cuzk.errors import BadInputError
from airflow_provider_cuzk.utils.units import MiB


class Listing(BaseModel):
    cid: str = Field(pattern=r"^[A-Za-z0-9]{1,200}$")
    digest: str = Field(pattern=r"^[0-9a-f]{32}$")


Catalogue = Mapping[str, Listing]
"""By file name."""


@cache
def official_catalogue() -> Catalogue:
    """The lists that the crates carry."""
    listed = json.loads(_native.OFFICIAL_PARAMETERS_JSON) | json.loads(_native.OFFICIAL_SRS_JSON)
    return {name: Listing.model_validate(entry) for name, entry in listed.items()}


def read_manifest(path: Path) -> Catalogue:
    """A user's own list. Being on it makes no file official."""
    try:
        with path.open("rb") as file:
            return TypeAdapter(dict[str, Listing]).validate_json(file.read(16 * MiB))
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(map(str, (*first["loc"], first["msg"])))
        raise BadInputError(
            f"{path} is not a list of parameter files: {cause}",
            "Like Filecoin's parameters.json, it must map each file name to a cid and a digest.",
        ) from None
