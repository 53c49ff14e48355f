"""Machines that each have a host name, an address, and a private copy of this system's files without the checkout."""

from __future__ import annotations

import itertools
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from chaos.hosts import Host, add_host, run
from deployment.names import NameServer
from harness.cluster import PROGRAMS, ROOT

GATEWAY = "10.77.0.254"


def write_script(path: Path, text: str) -> None:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@dataclass
class Machine:
    name: str
    host: Host
    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "root"

    def command(self, *words: str) -> list[str]:
        return [str(self.folder / "enter"), *words]

    def shell(self, script: str) -> str:
        """Runs as root, and must succeed."""
        done = subprocess.run(self.command("bash", "-eo", "pipefail", "-c", script), capture_output=True, text=True)
        assert done.returncode == 0, f"{self.name}: {script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def move_to(self, ip: str) -> None:
        run(f"{self.host.prefix} ip -batch -", f"addr flush dev wire\naddr add {ip}/24 dev wire\n")
        self.host.ip = ip


class Network:
    """For the first process of new namespaces, whose end clears all of this away."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.numbers = itertools.count(1)
        self.machines: dict[str, Machine] = {}
        run("ip -batch -", f"link add hub address 02:00:00:00:00:01 up type bridge\naddr add {GATEWAY}/24 dev hub\n")
        run("ip link set lo up")
        folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "machines", folder], check=True)
        self.names = NameServer(GATEWAY)

    def add_machine(self, name: str, image: Machine | None = None) -> Machine:
        """Its name does not resolve until it is published."""
        machine = self.machines[name] = Machine(name, add_host(next(self.numbers)), self.folder / name)
        folder, root = machine.folder, machine.root
        for part in "root", "changes", "work":
            (folder / part).mkdir(parents=True)
        layers = f"lowerdir={image.root if image else '/'},upperdir={folder}/changes,workdir={folder}/work"
        subprocess.run(["mount", "-t", "overlay", name, "-o", layers, root], check=True)
        for shared in "proc", "dev", "sys":
            subprocess.run(["mount", "--rbind", f"/{shared}", root / shared], check=True)
        for hidden in ROOT, PROGRAMS, Path("/var/lib/apt/lists"), Path("/run"):
            if (inside := root / hidden.relative_to("/")).exists():
                subprocess.run(["mount", "-t", "tmpfs", "empty", inside], check=True)
        for path, text in ("etc/resolv.conf", f"nameserver {GATEWAY}\n"), ("etc/hosts", "127.0.0.1 localhost\n"):
            (root / path).unlink(missing_ok=True)
            (root / path).write_text(text)
        (root / "var/lib/man-db/auto-update").unlink(missing_ok=True)  # indexing every page is slow
        inside_uts = f'hostname {name} && exec chroot {shlex.quote(str(root))} env -i -C /root PATH="$0" "$@"'
        search_path = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        write_script(
            folder / "enter",
            f'exec {machine.host.prefix} unshare --uts sh -c {shlex.quote(inside_uts)} {search_path} "$@"',
        )
        return machine

    def publish(self, machine: Machine) -> None:
        self.names.ips[machine.name] = machine.host.ip

    def swap_addresses(self, first: Machine, second: Machine) -> None:
        """The names still lead to the old ones."""
        first_ip, second_ip = first.host.ip, second.host.ip
        first.move_to(second_ip)
        second.move_to(first_ip)
        for prefix in "", *(machine.host.prefix for machine in self.machines.values()):
            run(f"{prefix} ip neigh flush all")
