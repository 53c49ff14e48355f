"""Time the longest stall of any writer when one kvnode or the pd leader fails, and when it returns.

Also times how long the locks of a killed sqlnode block others.
"""

from __future__ import annotations

import argparse
import contextlib
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql

from chaos import faults
from chaos.hosts import SQL_PORT, Site, enter_own_namespaces, running_site, try_connect
from harness.cluster import Client, Node, wait_for
from harness.ctl import ctl
from harness.inserts import Inserts, create_tables
from harness.syncs import FaultySyncs

# Longer than it takes to notice any of the faults, and than pd waits before it gives a store its leaders back.
WATCH_SECONDS = 5
LOCKED_REGIONS = 4
UPDATE_ALL = "UPDATE locked SET n = n + 1"

Fault = Callable[[Node], contextlib.AbstractContextManager[object]]
Work = Callable[[Client, threading.Event], None]
Timing = tuple[str, float]


def watch_stall(inserts: Inserts, start: float) -> float:
    time.sleep(WATCH_SECONDS)
    inserts.await_progress()
    return inserts.longest_stall_since(start)


def time_faults(site: Site, inserts: Inserts, kinds: dict[str, Fault]) -> Iterator[Timing]:
    for kind, fault in kinds.items():
        for kvnode in site.cluster.role("kvnode"):
            for role in "kvnode", "pd leader":
                start = time.monotonic()
                with fault(kvnode if role == "kvnode" else site.cluster.pd_leader()):
                    yield f"{role} {kind}", watch_stall(inserts, start)
                    start = time.monotonic()
                yield f"{role} {kind}, on its return", watch_stall(inserts, start)


def hold_locks(client: Client, is_under_way: threading.Event) -> None:
    client.execute("BEGIN")
    client.execute(UPDATE_ALL)
    is_under_way.set()
    client.execute("DO SLEEP(60)")


def keep_committing(client: Client, is_under_way: threading.Event) -> None:
    while True:
        client.execute(UPDATE_ALL)
        is_under_way.set()


def move_leaders_late(site: Site) -> None:
    """Just before the locks of a sqlnode that dies now would expire."""
    due = time.monotonic() + 1.5
    site.hosts["sqlnode1"].enter()
    tls = f"--tls-dir={site.cluster.folder / 'tls'}"
    regions = ctl(site.cluster, tls, "regions")[-LOCKED_REGIONS:]
    time.sleep(max(0, due - time.monotonic()))
    for region in regions:
        successor = next(store for store in region["voters"] if store != region["leader"])
        ctl(site.cluster, tls, "transfer", region["id"], successor)


def time_locks(site: Site, survivor: Client, work: Work, meanwhile: Callable[[Site], None] = lambda _: None) -> float:
    victim = site.cluster.role("sqlnode")[1]
    is_under_way = threading.Event()

    def work_until_killed() -> None:
        site.hosts[victim.name].enter()
        with contextlib.suppress(pymysql.OperationalError), wait_for(try_connect, victim.name) as client:
            work(client, is_under_way)

    worker = threading.Thread(target=work_until_killed)
    worker.start()
    wait_for(is_under_way.is_set, "the locks")
    start = time.monotonic()
    with faults.kill([victim], victim.name), ThreadPoolExecutor() as pool:
        beside = pool.submit(meanwhile, site)
        survivor.execute(UPDATE_ALL)
        seconds = time.monotonic() - start
        beside.result()
        worker.join()
    return seconds


def time_killed_sqlnodes(site: Site, client: Client) -> Iterator[Timing]:
    client.execute("CREATE TABLE locked (id INT PRIMARY KEY, n INT NOT NULL DEFAULT 0)")
    client.execute(f"SPLIT TABLE locked BETWEEN (0) AND (4000) REGIONS {LOCKED_REGIONS}")
    client.execute("INSERT INTO locked (id) VALUES (500), (1500), (2500), (3500)")
    for _ in range(3):
        yield "locks of a sqlnode killed in a transaction", time_locks(site, client, hold_locks)
    # Only some of these kills fall between a prewrite and its commit.
    for _ in range(10):
        yield "locks of a sqlnode killed among commits", time_locks(site, client, keep_committing)
    for _ in range(10):
        yield "the same, while leaders move", time_locks(site, client, keep_committing, move_leaders_late)


def measure(site: Site, wanted: list[str]) -> list[Timing]:
    site.hosts["sqlnode1"].enter()
    wait_for(try_connect, "the cluster to start").close()
    disks = {node.name: FaultySyncs(node) for node in site.cluster.nodes if node.role != "sqlnode"}
    kinds: dict[str, Fault] = {
        "killed": lambda node: faults.kill([node], node.name),
        "paused": faults.pause,
        "cut-off": lambda node: faults.isolate(site, [node]),
        "stalled": lambda node: disks[node.name].stalled(),
    }
    with Client(SQL_PORT) as client:
        create_tables(client)
        with Inserts([SQL_PORT]) as inserts:
            time.sleep(WATCH_SECONDS)
            timings = list(time_faults(site, inserts, {kind: kinds[kind] for kind in wanted if kind in kinds}))
        inserts.verify(client)
        print(f"{len(inserts.acknowledged)} rows acknowledged, none lost; {len(inserts.errors)} client errors")
        return timings + (list(time_killed_sqlnodes(site, client)) if "locks" in wanted else [])


def main() -> None:
    kinds = ["killed", "paused", "cut-off", "stalled", "locks"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=kinds, default=kinds, help="default: all, in about 5 minutes")
    arguments = parser.parse_args()
    enter_own_namespaces()
    by_name = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as folder, running_site(Path(folder)) as site:
        for name, seconds in measure(site, arguments.faults):
            by_name[name].append(seconds)
    for name, trials in by_name.items():
        print(f"{name}: median {statistics.median(trials):.2f} s, worst {max(trials):.2f} s")


if __name__ == "__main__":
    main()
