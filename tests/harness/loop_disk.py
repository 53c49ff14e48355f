"""A small file system in an image file, which a test may freeze."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.cluster import Node

IMAGE_BYTES = 256 << 20
# It thaws when its input ends, and so even if the test is killed.
FREEZER = 'fsfreeze --freeze "$1" || exit; echo frozen; read -r _; fsfreeze --unfreeze "$1"'


@contextlib.contextmanager
def mounted_image(folder: Path) -> Iterator[None]:
    if os.geteuid() != 0 or not all(map(shutil.which, ["mkfs.ext4", "mount", "fsfreeze"])):
        pytest.skip("a loop mount needs root, mkfs.ext4, mount and fsfreeze")
    image = folder.with_suffix(".img")
    with image.open("xb") as file:
        file.truncate(IMAGE_BYTES)
    folder.mkdir()
    try:
        subprocess.run(["mkfs.ext4", "-q", image], check=True)
        mount = subprocess.run(["mount", "-o", "loop", image, folder], capture_output=True, text=True)
        if mount.returncode != 0:
            pytest.skip(f"this system allows no loop mount: {mount.stderr.strip()}")
        try:
            yield
        finally:
            # Lazily, since a process that another test starts may hold it for a moment.
            subprocess.run(["umount", "--lazy", folder], check=True)
    finally:
        image.unlink()


@contextlib.contextmanager
def on_loop_disk(node: Node) -> Iterator[Path]:
    """Moves the node's data to a disk of its own, and gives the mount point. On leaving, the node is stopped."""
    old_folder = Path(node.option("--data"))
    disk = old_folder.with_name(f"{node.name}-disk")
    with mounted_image(disk):
        try:
            node.kill(signal.SIGTERM)
            node.argv[node.argv.index("--data") + 1] = str(shutil.copytree(old_folder, disk / "data"))
            node.restart_with()
            yield disk
        finally:
            node.kill(signal.SIGTERM)


@contextlib.contextmanager
def frozen(disk: Path) -> Iterator[None]:
    # Given a plain folder, fsfreeze may freeze the file system around it.
    assert disk.is_mount() and disk.with_suffix(".img").is_file()
    command = ["sh", "-c", FREEZER, "sh", str(disk)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as freezer:
        assert freezer.stdout and freezer.stdout.readline() == b"frozen\n"
        yield
    assert freezer.returncode == 0
