from airflow_provider_cuzk.jobs.records import Result, ResultSummary


def test_a_summary_has_the_keys_of_its_type():
    result = Result.model_construct(**dict.fromkeys(Result.model_fields) | {"sectors": [7]})
    assert result.summary().keys() == ResultSummary.__required_keys__
    assert result.summary()["sector"] == 7
