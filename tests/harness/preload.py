"""Libraries of this folder that change what a program's system calls do."""

from __future__ import annotations

import subprocess
from pathlib import Path

from harness.cluster import Node


def build_library(name: str, folder: Path) -> Path:
    library = folder / f"{name}.so"
    if not library.exists():
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name(f"{name}.c")], check=True)
    return library


def restart_with_library(node: Node, name: str, *variables: str) -> None:
    library = build_library(name, node.log.parent)
    node.argv = ["env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0", *variables, *node.argv]
    node.restart_with()
