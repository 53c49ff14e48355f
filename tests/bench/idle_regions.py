"""With 5,000 regions: what an idle kvnode costs, and how soon all of them take writes after a store is killed."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from harness.cluster import cpu_seconds, resident_bytes, running_cluster, wait_for
from harness.ctl import ctl

REGIONS_PER_TABLE = 1000
TABLES = [f"t{number}" for number in range(5)]
IDLE_SECONDS = 5


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as folder:
        with running_cluster(Path(folder, "data")) as cluster, cluster.connect() as client:
            for table in TABLES:
                client.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY)")
                client.execute(f"SPLIT TABLE {table} BETWEEN (0) AND (1000000) REGIONS {REGIONS_PER_TABLE}")
            wait_for(lambda: not ctl(cluster, "moves"), "the leaders to settle")
            time.sleep(IDLE_SECONDS)  # for the groups to fall asleep
            node = cluster.role("kvnode")[0]
            before = cpu_seconds(node.pid)
            time.sleep(IDLE_SECONDS)
            share = (cpu_seconds(node.pid) - before) / IDLE_SECONDS
            print(f"idle kvnode: {share:.1%} of a core, {resident_bytes(node.pid) / 2**20:.0f} MiB", flush=True)

            rows = ",".join(f"({number * 1000 + 1})" for number in range(REGIONS_PER_TABLE))
            start = time.monotonic()
            node.kill()
            for table in TABLES:
                client.execute(f"INSERT INTO {table} VALUES {rows}")
            print(f"every region had taken a write {time.monotonic() - start:.1f} s after the kill")


if __name__ == "__main__":
    main()
