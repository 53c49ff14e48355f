"""Write the data folder of the current format version, from its SQL file."""

from __future__ import annotations

import random
import re
import signal
import tarfile
import tempfile
from pathlib import Path

from harness.cluster import ROOT, Client, Cluster, running_cluster, wait_for
from harness.ctl import ctl
from harness.monitor import samples

FOLDER = Path(__file__).parent
LATE_HEADING = "# The rest is only in the logs.\n"
LATE_TEXT = b"written after the last checkpoint"
LOG_BYTES = 256 * 1024
FILLER_BYTES = 16 * 1024
LATE_BYTES_MAX = 16 * 1024  # that the late statements add to a log


def current_version() -> int:
    [version] = re.findall(r"#define DATA_FORMAT_VERSION (\d+)", (ROOT / "common/node/data_folder.h").read_text())
    return int(version)


def archive_of(version: int) -> Path:
    return FOLDER / f"v{version}.tar.xz"


def script_of(version: int) -> str:
    return (FOLDER / f"v{version}.sql").read_text(encoding="utf-8")


def run_script(client: Client, script: str) -> None:
    for statement in re.sub(r"(?m)^#.*", "", script).split(";\n"):
        if statement.strip():
            client.execute(statement)


def force_checkpoints(cluster: Cluster, client: Client) -> None:
    """Fills the logs until each has been trimmed past all that came before, and has room for the rest."""
    logs = [Path(node.option("--data"), "raft") for node in cluster.role("kvnode")]
    segments = [segment for log in logs for segment in log.glob("*.log")]
    client.execute("CREATE TABLE test.filler (id INT AUTO_INCREMENT PRIMARY KEY, bytes BLOB)")
    row = random.Random(1).randbytes(16) * (FILLER_BYTES // 16)

    def fill() -> bool:
        client.execute("INSERT INTO test.filler (bytes) VALUES (%s)", row)
        return not any(segment.exists() for segment in segments)

    def has_room() -> bool:
        """A log that is over its size has a checkpoint coming, and a nearly full one is pushed over."""
        ctl(cluster, "check")  # every replica has all the rows once it has answered
        fullest = max(samples(str(node.http))["raft_log_bytes"] for node in cluster.role("kvnode"))
        if LOG_BYTES - LATE_BYTES_MAX < fullest <= LOG_BYTES:
            fill()
        return fullest <= LOG_BYTES - LATE_BYTES_MAX

    wait_for(fill, "the logs to be trimmed")
    wait_for(has_room, "the last checkpoint to end")


def without_origin(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leaves out whatever tells of the machine that wrote it."""
    name = Path(member.name)
    if name.name.startswith("LOG") or name.name == "cluster.json" or (name.suffix == ".log" and len(name.parts) == 1):
        return None
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def write(version: int, archive: Path) -> None:
    early, late = script_of(version).split(LATE_HEADING)
    with tempfile.TemporaryDirectory(prefix="shoal-format-") as scratch:
        with running_cluster(Path(scratch, "data"), "--log-size", str(LOG_BYTES)) as cluster:
            with cluster.connect() as client:
                run_script(client, early)
                force_checkpoints(cluster, client)
                run_script(client, late)
            for node in cluster.nodes:
                node.send(signal.SIGSTOP)
            for node in cluster.nodes:
                node.kill()
        tables, logs = (list(cluster.folder.glob(f"kvnode*/{files}")) for files in ("store/*.ldb", "raft/*.log"))
        assert tables and not any(LATE_TEXT in table.read_bytes() for table in tables)
        assert any(LATE_TEXT in log.read_bytes() for log in logs)
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(cluster.folder, ".", filter=without_origin)


if __name__ == "__main__":
    target = archive_of(current_version())
    write(current_version(), target)
    print(f"{target}: {target.stat().st_size} bytes")
