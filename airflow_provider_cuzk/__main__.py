from airflow_provider_cuzk.cli.main import main

main()
