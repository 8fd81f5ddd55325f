import psutil

from airflow_provider_cuzk.launchers.docker import HOME_LABEL


def containers_of(docker, home, *, running_only=False):
    ours = {"label": f"{HOME_LABEL}={home}"}
    return docker.containers.list(all=not running_only, filters=ours, ignore_removed=True)


def processes_of(directory):
    """Those that name the directory in their arguments, or run in it."""
    found = psutil.process_iter(["cmdline", "cwd"])
    return [
        each for each in found if str(directory) in f"{each.info['cmdline']} {each.info['cwd']}"
    ]
