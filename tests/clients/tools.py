"""Finds and runs real client programs. A test skips when its client is not installed."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"

slow = pytest.mark.skipif(not os.environ.get("SHOAL_ALL_CLIENTS"), reason="set SHOAL_ALL_CLIENTS=1")


def require(program: str, folder: str | None = None) -> str:
    return shutil.which(program, path=folder) or pytest.skip(f"{program} is not installed")


def require_path(path: str | Path) -> Path:
    if not Path(path).exists():
        pytest.skip(f"{path} is not installed")
    return Path(path)


def run(*command: str | Path, stdin: bytes = b"", **environment: object) -> bytes:
    """Return what it prints. It must succeed."""
    settings = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    result = subprocess.run(command, input=stdin, env=settings, capture_output=True)
    assert result.returncode == 0, (result.stdout[-1000:] + result.stderr[-3000:]).decode(errors="replace")
    return result.stdout


def command_line_tool(name: str, port: int) -> list[str]:
    """Debian's `mysql` is MariaDB's, so MySQL's own tools come only from the folder SHOAL_MYSQL_BIN."""
    folder = os.environ.get("SHOAL_MYSQL_BIN", "") if name.startswith("mysql") else None
    return [
        require(name, folder),
        "--no-defaults",
        "-h127.0.0.1",
        f"-P{port}",
        "-uroot",
        "--default-character-set=utf8mb4",
    ]
