"""Everything from nothing: an embedded Airflow that proves fresh samples."""
