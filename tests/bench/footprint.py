"""Time the start of an empty cluster with two sqlnodes, its idle memory, and how soon a split table is spread."""

from __future__ import annotations

import statistics
import tempfile
import time
from pathlib import Path

from harness.cluster import resident_bytes, running_cluster, wait_for

ROUNDS = 5
IDLE_SECONDS = 3


def measure(folder: Path) -> dict[str, float]:
    start = time.monotonic()
    with running_cluster(folder, "--sql", "2") as cluster, cluster.connect() as client:
        figures = {"start from empty, s": time.monotonic() - start}
        time.sleep(IDLE_SECONDS)
        assert cluster.process
        pids = [cluster.process.pid, *(node.pid for node in cluster.nodes)]
        figures["idle resident memory, MB"] = sum(map(resident_bytes, pids)) / 1e6

        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        start = time.monotonic()
        client.execute("SPLIT TABLE t BETWEEN (0) AND (60000) REGIONS 6")
        wait_for(lambda: len({r["LEADER_STORE_ID"] for r in client.records("SHOW TABLE t REGIONS")}) == 3, "leaders")
        figures["SPLIT TABLE until three stores lead it, s"] = time.monotonic() - start
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as folder:
        rounds = [measure(Path(folder, f"round{number}")) for number in range(ROUNDS)]
    for name in rounds[0]:
        figures = [measured[name] for measured in rounds]
        print(f"{name}: median {statistics.median(figures):.2f}, worst {max(figures):.2f}")


if __name__ == "__main__":
    main()
