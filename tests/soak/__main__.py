"""Keep a cluster under a steady, mixed load, and fail if a node crashes, or grows in memory or in open files."""

from __future__ import annotations

import argparse
import contextlib
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from harness.cluster import Cluster, allow_many_connections, is_running, running_cluster
from harness.wire import Wire
from soak import growth, load

# Buffers, caches and lifetimes are small, so that they are full within the first minutes.
DEV_FLAGS = ["--sql", "2", "--log-size", "4M", "--region-size", "1M", "--pd-flags=--merge-after=5"]
KVNODE_FLAGS = ["--cache-size", "2M"]
SAMPLE_SECONDS = 0.5
GAUGES = [(growth.MEMORY, growth.heap_mib), (growth.FILES, growth.open_files)]

Samples = dict[tuple[str, str], list[float]]  # by node and unit


def work(cluster: Cluster, worker: load.Worker, seed: int, stopping: threading.Event) -> int:
    """Return the rounds done."""
    do_round, sqlnode, pause = worker
    random, count = Random(seed), 0
    try:
        with cluster.connect(sqlnode) as client:
            while not stopping.wait(pause):
                do_round(client, random)
                count += 1
    finally:
        stopping.set()
    return count


def watch(cluster: Cluster, crowd: Sequence[Wire], seconds: float, stopping: threading.Event) -> Samples:
    """Between samples a tenth of the crowd reads a row."""
    samples: Samples = defaultdict(list)
    end, turn = time.monotonic() + seconds, 0
    while time.monotonic() < end and not stopping.wait(SAMPLE_SECONDS):
        for node in cluster.nodes:
            assert is_running(node.pid), f"{node.name} exited:\n{node.last_run()[-2000:]}"
            for gauge, measure in GAUGES:
                samples[node.name, gauge.unit].append(measure(node.pid))
        for client in crowd[turn % 10 :: 10]:
            assert len(client.query("SELECT * FROM account WHERE id = 990").rows) == 1
        turn += 1
    return samples


def soak(cluster: Cluster, workers: list[load.Worker], connection_count: int, seconds: float) -> Samples:
    for node in cluster.role("kvnode"):
        node.restart_with(*KVNODE_FLAGS)
    stopping = threading.Event()
    with cluster.connect() as admin, contextlib.ExitStack() as stack, ThreadPoolExecutor(len(workers)) as pool:
        admin.execute("SET GLOBAL tidb_gc_life_time = '5s'")
        load.create_tables(admin)
        crowd = []
        for _ in range(connection_count):
            crowd.append(stack.enter_context(Wire(cluster.sql_ports[0])))
            assert crowd[-1].log_in("test").error == 0
        runs = [pool.submit(work, cluster, worker, seed, stopping) for seed, worker in enumerate(workers)]
        try:
            samples = watch(cluster, crowd, seconds, stopping)
        finally:
            stopping.set()
        print("rounds:", ", ".join(f"{worker[0].__name__} {run.result()}" for worker, run in zip(workers, runs)))
        load.check_tables(admin)
    return samples


def report(samples: Samples) -> bool:
    """Return whether all were steady."""
    gauges = {gauge.unit: gauge for gauge, _ in GAUGES}
    is_steady = True
    for (name, unit), values in samples.items():
        before, after = gauges[unit].trend(values)
        has_grown = gauges[unit].has_grown(values)
        course = " ".join(f"{value:.1f}" for value in growth.tenths(values))
        print(f"{name}: {before:.1f} then {after:.1f} {unit}{', GROWS' * has_grown}; by tenths {course}")
        is_steady &= not has_grown
    return is_steady


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__)
    parser.add_argument("--seconds", type=float, default=1200, help="default 1200; under 300, caches are still filling")
    parser.add_argument("--connections", type=int, default=2000, help="held open beside the load (default 2000)")
    parser.add_argument("--leak", action="store_true", help="add a client that does grow a sqlnode")
    arguments = parser.parse_args()
    if arguments.seconds < 10:
        parser.error("a trend needs --seconds of at least 10")

    allow_many_connections()
    workers = load.WORKERS + [load.LEAKING_WORKER] * arguments.leak
    with tempfile.TemporaryDirectory(prefix="shoal-soak-") as folder:
        with running_cluster(Path(folder, "data"), *DEV_FLAGS) as cluster:
            samples = soak(cluster, workers, arguments.connections, arguments.seconds)
    return 0 if report(samples) else 1


if __name__ == "__main__":
    sys.exit(main())
