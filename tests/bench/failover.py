"""Time the longest stall of any writer when one kvnode or the pd leader is killed or paused, and when it returns."""

from __future__ import annotations

import signal
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.cluster import Cluster, running_cluster
from harness.inserts import Inserts, create_tables

# Long enough for pd to give a returned store its leaders back.
RETURN_SECONDS = 5


def stall_after(inserts: Inserts, event: Callable[[], None], watch_seconds: float = 0) -> float:
    start = time.monotonic()
    event()
    time.sleep(watch_seconds)
    inserts.await_progress()
    return inserts.longest_stall_since(start)


def measure(cluster: Cluster, inserts: Inserts) -> dict[str, list[float]]:
    stalls = defaultdict(list)
    for kvnode in cluster.role("kvnode"):
        for role in "kvnode", "pd leader":
            node = kvnode if role == "kvnode" else cluster.pd_leader()
            stalls[f"{role} killed"].append(stall_after(inserts, node.kill))
            stalls[f"{role} restarted"].append(stall_after(inserts, node.start, RETURN_SECONDS))
            node = kvnode if role == "kvnode" else cluster.pd_leader()
            stalls[f"{role} paused"].append(stall_after(inserts, partial(node.send, signal.SIGSTOP)))
            stalls[f"{role} resumed"].append(stall_after(inserts, partial(node.send, signal.SIGCONT), RETURN_SECONDS))
    return stalls


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as folder:
        with running_cluster(Path(folder, "data"), "--pd", "3", "--sql", "2") as cluster, cluster.connect() as client:
            create_tables(client)
            with Inserts(cluster.sql_ports) as inserts:
                inserts.await_progress()
                stalls = measure(cluster, inserts)
            inserts.verify(client)
    for name, seconds in stalls.items():
        print(f"{name}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")
    print(f"{len(inserts.acknowledged)} rows acknowledged, none lost; {len(inserts.errors)} client errors")


if __name__ == "__main__":
    main()
