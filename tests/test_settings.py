import pytest

from airflow_provider_cuzk.errors import ConfigurationError
from airflow_provider_cuzk.settings import Settings, airflow_lookup
from airflow_provider_cuzk.units import GiB, parse_duration, parse_size


def test_the_environment_overrides_the_file(tmp_path):
    (tmp_path / "airflow.cfg").write_text("[cuzk]\nhome = /srv/100%%\nlauncher = docker\n")
    environment = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CUZK__LAUNCHER": "Process"}
    settings = Settings.read(airflow_lookup(environment))
    assert (str(settings.store), settings.launcher) == ("/srv/100%/store", "process")


def test_the_parameter_cache_defaults_to_filecoins_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("FIL_PROOFS_PARAMETER_CACHE", str(tmp_path))
    assert Settings.of().parameter_cache == tmp_path


@pytest.mark.parametrize(
    "wrong", [{"launcher": "podman"}, {"pipelines_per_gpu": 0}, {"allow_dev_parameters": "maybe"}]
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ConfigurationError, match=rf"\[cuzk\] {next(iter(wrong))}"):
        Settings.of(**wrong)


@pytest.mark.parametrize(
    ("text", "size"),
    [("256GiB", 256 * GiB), ("256 gb", 256 * GiB), ("1.5T", 1536 * GiB), ("2kib", 2048), ("7", 7)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(("text", "seconds"), [("5m", 300), ("1h30m", 5400), ("90", 90), ("0s", 0)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("parse", [parse_size, parse_duration])
@pytest.mark.parametrize("text", ["", "-1", "1,5G", "much", "1e9", "5 parsecs"])
def test_nonsense_is_no_quantity(parse, text):
    with pytest.raises(ValueError, match="is not a"):
        parse(text)


def test_a_daemons_file_gives_what_airflow_does_not(tmp_path):
    (tmp_path / "cuzk.toml").write_text(
        '[memory]\ntotal_budget = "auto"\nsafety_margin = "5GiB"\neviction_min_idle = "1h30m"\n'
        '[srs]\nparam_cache = "/data/zk/params"\n[gpus]\ndevices = [0, 2]\n'
    )
    settings = Settings.of(daemon_config=tmp_path / "cuzk.toml", safety_margin="1GiB")
    assert (settings.total_budget, settings.safety_margin) == (None, GiB)
    assert (settings.eviction_min_idle, settings.gpus) == (5400, ("0", "2"))
    assert (str(settings.parameter_cache), settings.warnings) == ("/data/zk/params", ())


def test_an_empty_daemons_file_gets_a_warning(tmp_path):
    (tmp_path / "cuzk.toml").touch()
    assert "none of the keys" in Settings.of(daemon_config=tmp_path / "cuzk.toml").warnings[0]


@pytest.mark.parametrize("text", ["[memory", '[memory]\ntotal_budget = "lots"', None])
def test_a_bad_daemons_file_is_named(tmp_path, text):
    if text:
        (tmp_path / "cuzk.toml").write_text(text)
    with pytest.raises(ConfigurationError, match=r"cuzk\.toml"):
        Settings.of(daemon_config=tmp_path / "cuzk.toml")
