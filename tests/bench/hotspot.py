"""Insert through three sqlnodes into four kvnodes, and show how the writes spread for each kind of key."""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness.cluster import running_cluster
from harness.ctl import ctl, leaders_of_ids
from harness.writers import Writers

PLAIN = "(id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)"
TIMED = "(id BIGINT AUTO_RANDOM PRIMARY KEY, n INT, at DATETIME(6) DEFAULT NOW(6), KEY (at){}) PRE_SPLIT_REGIONS=2"
TABLES = {
    "plain-unplaced": PLAIN,
    "plain": PLAIN,
    "auto-random": "(id BIGINT AUTO_RANDOM PRIMARY KEY, n INT) PRE_SPLIT_REGIONS=2",
    "shard-row-id": "(n INT) SHARD_ROW_ID_BITS=4 PRE_SPLIT_REGIONS=2",
    "time-index": TIMED.format(""),
    "time-index-sharded": TIMED.format(" SHARD_BITS=2"),
}
INSERT = "INSERT INTO t (n) VALUES " + ",".join(["(0)"] * 10)
WARM_UP_SECONDS = 10


def measure(name: str, seconds: int, pause: float) -> str:
    flags = ["--kv", "4", "--sql", "3"] + ["--pd-flags=--spread-ids-above=0"] * (name == "plain-unplaced")
    written: Counter[int] = Counter()
    leader_counts = []
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as folder:
        with running_cluster(Path(folder, "data"), *flags) as cluster, cluster.connect() as client:
            client.execute(f"CREATE TABLE t {TABLES[name]}")
            with Writers(cluster.sql_ports, INSERT, pause) as writers:
                time.sleep(WARM_UP_SECONDS)
                start, rows_before = time.monotonic(), writers.row_count
                for _ in range(seconds):
                    time.sleep(1)
                    for region in ctl(cluster, "regions"):
                        written[region["leader"]] += region["writes_per_s"]
                    if TABLES[name] == PLAIN:
                        leader_counts.append(len(leaders_of_ids(cluster, writers.last_ids)))
                rate = (writers.row_count - rows_before) / (time.monotonic() - start)
    shares = sorted([*written.values(), 0, 0, 0, 0], reverse=True)[:4]
    line = f"{name}: {rate:.0f} rows/s; led by each store: {' '.join(f'{n / sum(shares):.0%}' for n in shares)}"
    return line + (f"; {statistics.mean(leader_counts):.1f} stores lead the newest rows" if leader_counts else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="default: all")
    parser.add_argument("--seconds", type=int, default=20, help="measured, after 10 to warm up")
    parser.add_argument("--pause", type=float, default=0, help="seconds between a writer's statements")
    options = parser.parse_args()
    for name in options.table or TABLES:
        print(measure(name, options.seconds, options.pause), flush=True)


if __name__ == "__main__":
    main()
