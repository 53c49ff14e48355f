"""Makes syncs fail, stall or take longer."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from harness.cluster import Node
from harness.preload import build_library, restart_with_library


@contextlib.contextmanager
def slower_syncs(microseconds: int, folder: Path) -> Iterator[None]:
    """For the programs that are started meanwhile."""
    library = build_library("faulty_syncs", folder)
    with mock.patch.dict(os.environ, LD_PRELOAD=str(library), SYNC_DELAY_US=str(microseconds)):
        yield


class FaultySyncs:
    def __init__(self, node: Node) -> None:
        """Restarts the node with faulty_syncs.c preloaded."""
        self.fail_trigger, self.stall_trigger = (node.log.with_suffix(suffix) for suffix in (".fail", ".stall"))
        triggers = f"FAIL_SYNCS_WHILE={self.fail_trigger}", f"STALL_SYNCS_WHILE={self.stall_trigger}"
        restart_with_library(node, "faulty_syncs", *triggers)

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
