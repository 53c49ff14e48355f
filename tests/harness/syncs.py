"""Makes syncs fail, stall or take longer."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from harness.cluster import Node


def build_library(path: Path) -> None:
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, Path(__file__).with_name("faulty_syncs.c")], check=True)


@contextlib.contextmanager
def slower_syncs(microseconds: int, folder: Path) -> Iterator[None]:
    """For the programs that are started meanwhile."""
    library = folder / "slower_syncs.so"
    build_library(library)
    with mock.patch.dict(os.environ, LD_PRELOAD=str(library), SYNC_DELAY_US=str(microseconds)):
        yield


class FaultySyncs:
    def __init__(self, node: Node) -> None:
        """Restarts the node with faulty_syncs.c preloaded."""
        library, self.fail_trigger, self.stall_trigger = (node.log.with_suffix(s) for s in (".so", ".fail", ".stall"))
        build_library(library)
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
