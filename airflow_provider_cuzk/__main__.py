from importlib.util import find_spec

if all(map(find_spec, ("click", "pydantic", "rich", "airflow_provider_cuzk._native"))):
    from airflow_provider_cuzk.cli.main import main
else:
    from airflow_provider_cuzk.cli.bare import main

main()
