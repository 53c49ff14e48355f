"""Check that includes point one way, in the order of folders that docs/architecture.md gives."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Each of these libraries is wrapped once.
LIBRARY_HOMES = {"raft.h": "common/raft", "leveldb/c.h": "common/io", "uv.h": "common/io", "microhttpd.h": "common/io"}


def documented_order() -> dict[str, list[str]]:
    lines = re.findall(r"^(sqlnode|kvnode|pd|common)/ +(.+)$", (ROOT / "docs/architecture.md").read_text(), re.M)
    return {top: folders.split() for top, folders in lines}


def may_include(source: Path, header: Path, order: dict[str, list[str]]) -> bool:
    top, header_top = source.parts[0], header.parts[0]
    if header_top != top:
        return header_top in ("common", "proto")
    if len(source.parts) == 2:
        return True
    return source.parts[1] in order[top] and header.parts[1] in order[top][order[top].index(source.parts[1]) :]


def violations() -> Iterator[str]:
    order = documented_order()
    for top in order:
        for path in sorted((ROOT / top).rglob("*.[ch]")):
            source = path.relative_to(ROOT)
            for quote, name in re.findall(r'^#include (["<])([^">]+)', path.read_text(), re.M):
                if quote == "<" and not source.is_relative_to(LIBRARY_HOMES.get(name, "")):
                    yield f"{source}: only {LIBRARY_HOMES[name]} may include <{name}>"
                elif quote == '"' and not may_include(source, Path(name), order):
                    yield f"{source}: may not include {name}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or None)
