"""What Airflow's provider manager reads."""

from typing import Any

from airflow_provider_cuzk import __version__
from airflow_provider_cuzk.settings import LOGIN_OPTIONS, SECTION, Options


def get_provider_info() -> dict[str, Any]:
    described = {name: (f.default, f.description) for name, f in Options.model_fields.items()}
    described |= {name: ("", description) for name, description in LOGIN_OPTIONS.items()}
    options = {
        name: {
            "description": description,
            "version_added": None,
            "type": "string",
            "example": None,
            "default": default,
            "sensitive": name in LOGIN_OPTIONS,
        }
        for name, (default, description) in described.items()
    }
    hooks = [f"{__package__}.hooks.{name}" for name in ("api", "cuzk")]
    return {
        "package-name": "airflow-provider-cuzk",
        "name": "cuzk",
        "description": "Filecoin Groth16 proofs: PoRep, WindowPoSt, WinningPoSt and SnapDeals.",
        "versions": [__version__],
        "operators": [
            {"integration-name": "Filecoin", "python-modules": [f"{__package__}.operators"]}
        ],
        "hooks": [{"integration-name": "Filecoin", "python-modules": hooks}],
        "connection-types": [
            {"connection-type": "cuzk", "hook-class-name": f"{__package__}.hooks.api.CuzkApiHook"}
        ],
        "triggers": [
            {"integration-name": "Filecoin", "python-modules": [f"{__package__}.triggers"]}
        ],
        "extra-links": [f"{__package__}.operators.links.ProvingLink"],
        "config": {SECTION: {"description": "Filecoin proving.", "options": options}},
    }
