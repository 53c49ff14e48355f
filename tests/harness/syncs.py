"""Makes a node's syncs fail or stall."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.cluster import Node


class FaultySyncs:
    def __init__(self, node: Node) -> None:
        """Restarts the node with faulty_syncs.c preloaded."""
        library, self.fail_trigger, self.stall_trigger = (node.log.with_suffix(s) for s in (".so", ".fail", ".stall"))
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("faulty_syncs.c")], check=True
        )
        node.argv = [
            "env",
            f"LD_PRELOAD={library}",
            f"FAIL_SYNCS_WHILE={self.fail_trigger}",
            f"STALL_SYNCS_WHILE={self.stall_trigger}",
            "ASAN_OPTIONS=verify_asan_link_order=0",
            *node.argv,
        ]
        node.restart_with()

    def failing(self) -> contextlib.AbstractContextManager[None]:
        return existing(self.fail_trigger)

    def stalled(self) -> contextlib.AbstractContextManager[None]:
        return existing(self.stall_trigger)


@contextlib.contextmanager
def existing(path: Path) -> Iterator[None]:
    path.touch()
    try:
        yield
    finally:
        path.unlink()
