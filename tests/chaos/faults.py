"""Each fault is a context manager that gives its description, and heals on leaving."""

from __future__ import annotations

import contextlib
import itertools
import signal
from collections.abc import Callable, Iterator, Sequence
from random import Random

from chaos.hosts import Site
from harness.cluster import Node

Fault = contextlib.AbstractContextManager[str]


def names(nodes: Sequence[Node]) -> str:
    return " ".join(node.name for node in nodes)


def others(site: Site, nodes: Sequence[Node]) -> list[Node]:
    return [node for node in site.cluster.nodes if node not in nodes]


@contextlib.contextmanager
def cut(site: Site, these: Sequence[Node], those: Sequence[Node], label: str, one_way: bool = False) -> Iterator[str]:
    site.cut([*itertools.product(these, those), *([] if one_way else itertools.product(those, these))])
    try:
        yield label
    finally:
        site.cut([])


def isolate(site: Site, nodes: Sequence[Node], label: str = "cut off") -> Fault:
    return cut(site, nodes, others(site, nodes), f"{label} {names(nodes)}")


def halves(site: Site, random: Random) -> Fault:
    return isolate(site, random.sample(site.cluster.nodes, len(site.cluster.nodes) // 2), "halves:")


def bridge(site: Site, random: Random) -> Fault:
    """Two members of a group lose each other, and both still reach the third."""
    left, right = random.sample(site.cluster.role(random.choice(["pd", "kvnode"])), 2)
    return cut(site, [left], [right], f"bridge between {left.name} and {right.name}")


def one_way(site: Site, random: Random) -> Fault:
    node = random.choice(site.cluster.nodes)
    if random.random() < 0.5:
        return cut(site, [node], others(site, [node]), f"mute {node.name}", one_way=True)
    return cut(site, others(site, [node]), [node], f"deaf {node.name}", one_way=True)


def sqlnode_from_pd(site: Site, random: Random) -> Fault:
    node = random.choice(site.cluster.role("sqlnode"))
    return cut(site, [node], site.cluster.role("pd"), f"cut {node.name} from pd")


@contextlib.contextmanager
def kill(nodes: Sequence[Node], label: str) -> Iterator[str]:
    for node in nodes:
        node.send(signal.SIGKILL)
    for node in nodes:
        node.await_exit()
    try:
        yield f"kill {label}"
    finally:
        for node in nodes:
            node.start()


def kill_some(site: Site, random: Random) -> Fault:
    nodes = random.sample(site.cluster.nodes, random.randint(1, 3))
    return kill(nodes, names(nodes))


@contextlib.contextmanager
def pause(node: Node) -> Iterator[str]:
    node.send(signal.SIGSTOP)
    try:
        yield f"pause {node.name}"
    finally:
        node.send(signal.SIGCONT)


FAULTS: dict[str, Callable[[Site, Random], Fault]] = {
    "cut-kvnode": lambda site, random: isolate(site, [random.choice(site.cluster.role("kvnode"))]),
    "cut-sqlnode": lambda site, random: isolate(site, [random.choice(site.cluster.role("sqlnode"))]),
    "cut-pd-leader": lambda site, random: isolate(site, [site.cluster.pd_leader()], "cut off the leader,"),
    "halves": halves,
    "bridge": bridge,
    "one-way": one_way,
    "sqlnode-from-pd": sqlnode_from_pd,
    "kill": kill_some,
    "kill-all": lambda site, random: kill(site.cluster.nodes, "all"),
    "pause": lambda site, random: pause(random.choice(site.cluster.nodes)),
}
