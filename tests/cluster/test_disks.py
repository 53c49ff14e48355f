"""Disks that tear writes, rot, fail and fill up."""

import contextlib
import json
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pymysql
import pytest

from harness.cluster import is_running, wait_for
from harness.ctl import ctl, run_ctl, store_of
from harness.monitor import await_health, samples
from harness.syncs import FaultySyncs

EXIT_HALTED = 3
DISK_FULL = 9102
FRAME_HEADER_BYTES = 40


class Table:
    """Rows that do not compress, and a record of those that were acknowledged."""

    def __init__(self, client):
        self.client = client
        self.noise = random.Random(1)
        self.rows = []
        client.execute("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMBLOB)")

    def insert(self, count=1, size=1000):
        for _ in range(count):
            row = (len(self.rows), self.noise.randbytes(size))
            self.client.execute("INSERT INTO t VALUES (%s, %s)", *row)
            self.rows.append(row)

    def try_insert(self, size=1000):
        try:
            self.insert(size=size)
        except pymysql.MySQLError as error:
            assert error.args[0] == DISK_FULL, error
            return False
        return True

    def verify(self):
        assert self.client.rows("SELECT * FROM t ORDER BY id") == self.rows


def folder_of(node):
    return Path(node.option("--data"))


def invert_byte(path, offset):
    contents = bytearray(path.read_bytes())
    contents[offset] ^= 0xFF
    path.write_bytes(contents)


def log_frames(node):
    """The file and the last byte of each frame of a Raft log that has never been trimmed."""
    frames = []
    for segment in sorted((folder_of(node) / "raft").glob("*.log")):
        contents, end = segment.read_bytes(), 0
        while contents[end : end + 3] == b"SHL":
            end += max(int.from_bytes(contents[end + 4 : end + 8], "little"), FRAME_HEADER_BYTES)
            frames.append((segment, end - 1))
    return frames


def test_torn_log_tails_are_dropped(start_cluster):
    cluster = start_cluster()
    victim, other, _ = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(50)
        victim.kill()
        invert_byte(*log_frames(victim)[-1])
        store_log = max((folder_of(victim) / "store").glob("*.log"))
        # It is empty between flushes. This is a whole record of 8 bytes, with a wrong checksum.
        store_log.write_bytes(b"torn" + bytes([8, 0, 1]) + bytes(8))
        victim.start()
        table.insert()
        wait_for(lambda: "has started" in victim.last_run(), "the restart")
        assert "had a torn log" in victim.last_run()

        # From here on no write commits without it.
        other.kill()
        table.insert(5)
        table.verify()


def test_damage_inside_the_log_is_refused(start_cluster):
    cluster = start_cluster()
    victim = cluster.role("kvnode")[0]
    with cluster.connect() as client:
        table = Table(client)
        table.insert(50)
        victim.kill()
        frames = log_frames(victim)
        invert_byte(*frames[len(frames) // 2])
        done = subprocess.run(victim.argv, capture_output=True, text=True, timeout=30)
        assert done.returncode == 1 and "is damaged in segment" in done.stderr, done.stderr
        table.insert()
        table.verify()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_damage_to_a_sole_voters_last_write_is_refused(start_cluster, stop):
    cluster = start_cluster("--kv", "1")
    [node] = cluster.role("kvnode")
    with cluster.connect() as client:
        Table(client).insert()

    def ends_with_empty_frame():
        (_, last_but_one), (_, last) = log_frames(node)[-2:]
        return last - last_but_one == FRAME_HEADER_BYTES

    if stop == signal.SIGKILL:
        wait_for(ends_with_empty_frame, "the log to fall quiet")
    node.kill(stop)
    invert_byte(*log_frames(node)[-2])
    assert ends_with_empty_frame()
    done = subprocess.run(node.argv, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and "is damaged in segment" in done.stderr, done.stderr


def attempt(cluster, sql):
    """The statement's rows, or None if it does not end within a second."""
    with contextlib.suppress(pymysql.OperationalError), cluster.connect(read_timeout=1) as client:
        return client.rows(sql)
    return None


def damage_table_files(node, row):
    """Returns how many copies of the row the store's table files held."""
    count = 0
    for path in (folder_of(node) / "store").glob("*.ldb"):
        for found in re.finditer(re.escape(row[1][100:132]), path.read_bytes()):
            invert_byte(path, found.start())
            count += 1
    return count


def test_damaged_table_file_is_never_served(start_cluster):
    cluster = start_cluster("--kv", "1", "--log-size", "64K")
    [node] = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(100, size=5000)
    node.kill(signal.SIGTERM)
    assert damage_table_files(node, table.rows[2]) > 0
    node.start()

    def has_halted():
        assert attempt(cluster, "SELECT v FROM t WHERE id = 2") is None
        return node.restarted.poll() == EXIT_HALTED

    wait_for(has_halted, "the halt")
    assert "checksum mismatch" in node.last_run()


def test_damaged_store_is_found_and_rebuilt(start_cluster):
    cluster = start_cluster("--log-size", "64K")
    victim, other, _ = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(100, size=5000)
        assert {replica["verdict"] for replica in ctl(cluster, "check")} == {"equal"}
        old_id = store_of(cluster, victim)["id"]
        victim.kill(signal.SIGTERM)
        assert damage_table_files(victim, table.rows[2]) > 0
        victim.start()

        # It cannot read its data, or has already halted over it.
        wait_for(lambda: "has started" in victim.last_run(), "the restart")
        check = run_ctl(cluster, "check", "--format=json")
        assert check.returncode == 1
        assert {replica["store"] for replica in json.loads(check.stdout) if replica["error"]} == {old_id}
        table.verify()

        victim.kill()
        shutil.rmtree(folder_of(victim))
        victim.start()
        wait_for(lambda: run_ctl(cluster, "remove", old_id).returncode == 0, "the removal")
        replicas = ctl(cluster, "check")
        assert {replica["verdict"] for replica in replicas} == {"equal"}
        assert len({replica["store"] for replica in replicas} - {old_id}) == 3
        other.kill()
        table.insert()
        table.verify()


@pytest.mark.parametrize("role", ["pd", "kvnode"])
def test_failed_sync_stops_the_node(start_cluster, role):
    cluster = start_cluster("--pd", "3")
    victim = cluster.role(role)[0]
    syncs = FaultySyncs(victim)
    with cluster.connect() as client:
        table = Table(client)
        with syncs.failing():
            wait_for(lambda: table.insert() or not is_running(victim.pid), "the halt")
        assert victim.restarted.wait() == EXIT_HALTED
        assert "Input/output error" in victim.last_run()

        victim.start()
        cluster.role(role)[1].kill()
        table.insert(5)
        table.verify()


def test_stalled_store_gives_up_its_leaders_and_gets_them_back(start_cluster):
    cluster = start_cluster()
    victim = cluster.role("kvnode")[0]
    syncs = FaultySyncs(victim)
    with cluster.connect() as client:
        table = Table(client)
        client.execute("SPLIT TABLE t BETWEEN (0) AND (6000) REGIONS 6")
        wait_for(lambda: store_of(cluster, victim)["leaders"] > 0, "leaders on the store")
        with syncs.stalled():
            wait_for(lambda: table.insert() or store_of(cluster, victim)["leaders"] == 0, "the leaders to leave")
            await_health(victim, 503, "the disk has stalled")
            assert samples(victim.http)["raft_disk_stalled"] == 1
        assert "the disk has stalled" in victim.last_run()
        wait_for(lambda: table.insert() or store_of(cluster, victim)["leaders"] > 0, "the leaders to return")
        await_health(victim, 200, "ok")
        table.verify()


def move_to_small_disk(node, size):
    """Restarts the node on a tmpfs that only it can see. Returns our way to that."""
    if subprocess.run(["unshare", "-Urm", "true"]).returncode != 0:
        pytest.skip("this system allows no mount namespace")
    node.kill(signal.SIGTERM)
    disk = folder_of(node).with_name("small-disk")
    disk.mkdir()
    script = f'mount -t tmpfs -o size={size} none "$1" && cp -r "$2" "$1/data" && shift 2 && exec "$@"'
    old_folder = folder_of(node)
    node.argv[node.argv.index("--data") + 1] = str(disk / "data")
    node.argv = ["unshare", "-Urm", "sh", "-c", script, "sh", str(disk), str(old_folder), *node.argv]
    node.start()
    wait_for(lambda: "has started" in node.last_run(), "the restart")
    return Path(f"/proc/{node.pid}/root{disk}")


def test_full_disk(start_cluster):
    cluster = start_cluster("--kv", "1", "--log-size", "1M")
    [node] = cluster.role("kvnode")
    disk = move_to_small_disk(node, "64m")
    filler = disk / "filler"
    with cluster.connect() as client:
        table = Table(client)
        table.insert(10)
        client.execute("CREATE TABLE other (id INT PRIMARY KEY)")

        # Within the reserve: rows are refused, and all that can make room still works.
        filler.write_bytes(bytes(shutil.disk_usage(disk).free - (12 << 20)))
        wait_for(lambda: not table.try_insert(), "the refusal")
        await_health(node, 503, "the disk is nearly full")
        assert samples(node.http)["kv_disk_full"] == 1
        client.execute("DELETE FROM t WHERE id = %s", table.rows.pop()[0])
        client.execute("DROP TABLE other")
        table.verify()
        filler.unlink()
        wait_for(table.try_insert, "room")
        await_health(node, 200, "ok")

        # No byte left: the node waits, with nobody to restart it.
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(64 << 20))
        for number in range(100):
            if "the disk is full" in node.last_run():
                break
            attempt(cluster, f"CREATE TABLE filling{number} (id INT) COMMENT '{'x' * 2000}'")
        wait_for(lambda: "the disk is full" in node.last_run(), "the failed write")
        filler.unlink()
        wait_for(table.try_insert, "room")
        table.verify()
