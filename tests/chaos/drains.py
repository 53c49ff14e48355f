"""Drains one store after another, so that replicas move and snapshots travel while faults strike."""

from __future__ import annotations

import contextlib
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from harness.cluster import Cluster
from harness.ctl import ctl_command, run_ctl

HEAD_START_SECONDS_MAX = 0.15


class Drains:
    """pd may refuse a command or not answer, and the next turn then makes up for it."""

    def __init__(self, cluster: Cluster, random: Random) -> None:
        self.cluster = cluster
        self.random = random
        self.tls: list[str | Path] = ["--tls-dir", cluster.folder / "tls"]
        self.emptied_count = 0

    def choose(self) -> int | None:
        """Resumes the stores that are empty. Returns one to drain, unless a drain is still under way."""
        stores = json.loads(run_ctl(self.cluster, "stores", "--format=json", *self.tls).stdout or "[]")
        for store in stores:
            if store["role"] == "drained":
                self.emptied_count += run_ctl(self.cluster, "resume", store["id"], *self.tls).returncode == 0
        holders = [store["id"] for store in stores if store["replicas"] > 0]
        is_under_way = any(store["role"] == "draining" for store in stores)
        return self.random.choice(holders) if holders and not is_under_way else None

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """For around one fault. pd goes on with a drain once the command has ended."""
        store = self.choose()
        if store is None:
            yield
            return
        command = ctl_command(self.cluster, "drain", store, *self.tls)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as drain:
            try:
                time.sleep(self.random.uniform(0, HEAD_START_SECONDS_MAX))
                yield
            finally:
                drain.kill()
