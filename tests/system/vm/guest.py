"""A virtual machine like a provider's host: a current Debian, systemd, cgroup v2 and Docker."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import material
from tests.support.servers import program

SUITE = "trixie"
DIRECTORY = material.CACHE / f"guest-{SUITE}"
EXCHANGE = Path("/exchange")
"""In the guest, the one directory of the host that it can write to."""

DOCKER_CONFIG = {
    "bridge": "none",
    "iptables": False,
    "ip6tables": False,
    "log-driver": "local",
    "cgroup-parent": "containers.slice",
}

_PACKAGES = (
    *("linux-image-amd64", "initramfs-tools", "systemd-sysv", "mount", "udev", "dbus", "kmod"),
    *("docker.io", "docker-cli", "passwd", "libsqlite3-0", "libffi8"),
)
_OVER_9P = "-t 9p -o trans=virtio,msize=1048576"
_UNIT = f"""
[Unit]
Wants=docker.service
After=docker.service
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
Type=oneshot
OOMPolicy=continue
ExecStart=mkdir -p {EXCHANGE}
ExecStart=mount {_OVER_9P} exchange {EXCHANGE}
ExecStart=sh -c 'sh -e {EXCHANGE}/script >{EXCHANGE}/log 2>&1'

[Install]
WantedBy=multi-user.target
"""


def _install():
    """Kept from one run to the next, which writes only to a snapshot of the disk."""
    if (DIRECTORY / "disk").exists():
        return
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DIRECTORY) as scratch:
        root = Path(scratch, "root")
        include = f"--include={','.join(_PACKAGES)}"
        subprocess.run(
            [program("mmdebstrap"), "--quiet", "--variant=apt", include, SUITE, root], check=True
        )
        (root / "etc/systemd/system/checks.service").write_text(_UNIT)
        subprocess.run(["chroot", root, "systemctl", "--quiet", "enable", "checks"], check=True)
        (root / "etc/docker").mkdir(exist_ok=True)
        (root / "etc/docker/daemon.json").write_text(json.dumps(DOCKER_CONFIG))
        for name in "vmlinuz", "initrd.img":
            (DIRECTORY / name).write_bytes((root / name).read_bytes())
        disk = Path(scratch, "disk")
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, disk, "12G"], check=True)
        disk.rename(DIRECTORY / "disk")


def run(script, exchange):
    """Boots, runs the script in the checkout, and powers off. Returns the script's output."""
    _install()
    python = Path(sys.base_prefix)
    assert python != Path("/usr"), "the guest borrows Python, so it must not be the system's own"
    shares = {"checkout": material.ROOT, "python": python}
    lines = []
    for tag, path in shares.items():
        place = shlex.quote(str(path))
        lines += [f"mkdir -p {place}", f"mount {_OVER_9P},ro,cache=loose {tag} {place}"]
    (exchange / "script").write_text(
        "\n".join([*lines, f"cd {shlex.quote(str(material.ROOT))}", script])
    )
    command = [
        program("qemu-system-x86_64"),
        *("-accel", "tcg,thread=multi", "-cpu", "max,la57=off", "-smp", "2", "-m", "4096"),
        *("-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{exchange}/console"),
        *("-kernel", DIRECTORY / "vmlinuz", "-initrd", DIRECTORY / "initrd.img"),
        *("-append", "root=/dev/vda rw console=ttyS0 panic=1"),
        *("-drive", f"file={DIRECTORY / 'disk'},format=raw,if=virtio,snapshot=on"),
        *("-virtfs", f"local,path={exchange},mount_tag=exchange,security_model=none"),
    ]
    for tag, path in shares.items():
        command += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,readonly=on"]
    subprocess.run(command, check=True)
    log = exchange / "log"
    return (log if log.exists() else exchange / "console").read_text(errors="replace")
