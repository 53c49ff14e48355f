"""A cluster whose every node has a network namespace of its own, joined by a bridge."""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pymysql

from harness.cluster import PROGRAMS, Client, Cluster, Node, wait_for

CLONE_NEWNET = 0x40000000
PD_PORT = 2379
KV_PORT = 20160
SQL_PORT = 4000
CLIENT_PATIENCE_SECONDS = 15
FIREWALL = """
table ip cuts {
    set unheard { type ipv4_addr; }
    chain input { type filter hook input priority 0; ip saddr @unheard drop; }
}
"""


def enter_own_namespaces() -> None:
    """Start this program again in namespaces that reach no other network, and whose processes all end with it."""
    if "SHOAL_OWN_NAMESPACES" not in os.environ:
        flags = ["--net", "--pid", "--mount-proc", "--fork", "--kill-child"] + ["--map-root-user"] * (os.geteuid() != 0)
        changes = {"PATH": os.environ["PATH"] + ":/usr/sbin", "SHOAL_OWN_NAMESPACES": "1"}
        os.execvpe("unshare", ["unshare", *flags, sys.executable, *sys.orig_argv[1:]], {**os.environ, **changes})


def try_connect() -> Client | None:
    """To the sqlnode of the host that this thread has entered."""
    try:
        return Client(SQL_PORT, read_timeout=CLIENT_PATIENCE_SECONDS)
    except pymysql.MySQLError:
        return None


def run(command: str, text: str = "") -> None:
    subprocess.run(command.split(), input=text, text=True, check=True)


@dataclass
class Host:
    ip: str
    keeper: subprocess.Popen[bytes]  # holds the namespace while the node is down

    @property
    def namespace(self) -> str:
        return f"/proc/{self.keeper.pid}/ns/net"

    @property
    def prefix(self) -> str:
        return f"nsenter --net={self.namespace}"

    def enter(self) -> None:
        """Move the calling thread here, so that it reaches this host's sqlnode over loopback."""
        with open(self.namespace) as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), "setns")


def add_host(number: int) -> Host:
    host = Host(f"10.77.0.{number}", subprocess.Popen(["unshare", "--net", "sleep", "infinity"]))
    wait_for(lambda: os.readlink(host.namespace) != os.readlink("/proc/self/ns/net"), "a namespace")
    run(f"ip link add host{number} master hub up type veth peer name wire netns {host.keeper.pid}")
    run(f"{host.prefix} ip -batch -", f"addr add {host.ip}/24 dev wire\nlink set wire up\nlink set lo up\n")
    run(f"{host.prefix} nft -f -", FIREWALL)
    return host


@dataclass
class Site:
    cluster: Cluster
    hosts: dict[str, Host]  # by node name

    def cut(self, links: Iterable[tuple[Node, Node]]) -> None:
        """Drop what the first of each pair sends to the second, and nothing else."""
        unheard: dict[str, list[str]] = {name: [] for name in self.hosts}
        for sender, receiver in links:
            unheard[receiver.name].append(self.hosts[sender.name].ip)
        for name, ips in unheard.items():
            rules = "flush set ip cuts unheard\n" + "".join(f"add element ip cuts unheard {{ {ip} }}\n" for ip in ips)
            run(f"{self.hosts[name].prefix} nft -f -", rules)


def make_node(role: str, name: str, host: Host, folder: Path, pds: str) -> Node:
    address = {"pd": f"{host.ip}:{PD_PORT}", "kvnode": f"{host.ip}:{KV_PORT}", "sqlnode": f"127.0.0.1:{SQL_PORT}"}[role]
    argv = [*host.prefix.split(), str(PROGRAMS / f"shoal-{role}"), "--listen", address]
    argv += ["--members" if role == "pd" else "--pd", pds, "--tls-dir", str(folder / "tls")]
    argv += [] if role == "sqlnode" else ["--data", str(folder / name)]
    # A short log makes nodes that were away catch up by snapshot.
    argv += ["--log-size", "1M"] if role == "kvnode" else []
    log = folder / f"{name}.log"
    log.touch()
    return Node(role, name, 0, argv, address, log)


@contextlib.contextmanager
def running_site(folder: Path, kvnode_count: int = 3) -> Iterator[Site]:
    """Three pds, the kvnodes and two sqlnodes."""
    if os.getpid() != 1:
        raise RuntimeError("call enter_own_namespaces() first")
    run("ip link add hub up type bridge")
    subprocess.run([PROGRAMS / "shoal", "cert", "--dir", folder / "tls"], stdout=subprocess.DEVNULL, check=True)
    counts = {"pd": 3, "kvnode": kvnode_count, "sqlnode": 2}
    roles = {f"{role}{i + 1}": role for role, count in counts.items() for i in range(count)}
    hosts = {name: add_host(number) for number, name in enumerate(roles, 1)}
    pds = ",".join(f"{hosts[name].ip}:{PD_PORT}" for name, role in roles.items() if role == "pd")
    cluster = Cluster(folder, SQL_PORT)
    cluster.nodes = [make_node(role, name, hosts[name], folder, pds) for name, role in roles.items()]
    try:
        for node in cluster.nodes:
            node.start()
        yield Site(cluster, hosts)
    finally:
        cluster.stop()
        for host in hosts.values():
            host.keeper.kill()
            host.keeper.wait()
        cluster.check_logs()
