"""`shoal ctl` against a test's cluster, and kvnodes that join it."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterable
from typing import Any

from harness.cluster import Cluster, Node, wait_for


def ctl_command(cluster: Cluster, *words: object) -> list[str]:
    members = ",".join(node.addr for node in cluster.role("pd"))
    return [str(cluster.programs / "shoal"), "ctl", "--pd", members, *map(str, words)]


def run_ctl(cluster: Cluster, *words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(ctl_command(cluster, *words), capture_output=True, text=True, timeout=120)


def ctl(cluster: Cluster, *words: object) -> Any:
    """The answer of a command that must succeed."""
    done = run_ctl(cluster, *words, "--format=json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def store_of(cluster: Cluster, node: Node) -> Any:
    return next((store for store in ctl(cluster, "stores") if store["address"] == node.addr), None)


def leaders_of_ids(cluster: Cluster, ids: Iterable[int]) -> set[int]:
    """The stores that lead these rows of the newest table."""
    starts: list[tuple[int, int]] = []
    for region in ctl(cluster, "regions"):
        row = re.fullmatch(r"t_\d+_r_(\d+)", region["start"])
        starts = [*starts, (int(row[1]), region["leader"])] if row else [(0, region["leader"])]
    return {max(start for start in starts if start[0] <= id)[1] for id in ids}


def next_port(address: str) -> str:
    host, port = address.split(":")
    return f"{host}:{int(port) + 1}"


def add_node(cluster: Cluster, role: str, *flags: str) -> Node:
    """Start one more, like the last of its role. The cluster stops it."""
    last = cluster.role(role)[-1]
    name = f"{role}{len(cluster.role(role)) + 1}"
    address, http = next_port(last.addr), next_port(last.option("--http"))
    changes = {last.addr: address, last.option("--http"): http, last.name: name}
    changes[last.option("--data")] = str(cluster.folder / name)
    argv = [changes.get(word, word) for word in last.argv]
    node = Node(role, name, 0, [*argv, *flags], address, cluster.folder / f"{name}.log", http=http)
    node.log.touch()
    node.start()
    cluster.nodes.append(node)
    return node


def add_kvnode(cluster: Cluster, *flags: str) -> Node:
    node = add_node(cluster, "kvnode", *flags)
    wait_for(lambda: store_of(cluster, node) is not None, f"{node.name} to join")
    return node
