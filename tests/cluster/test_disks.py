"""Disks that tear writes, rot, fail and fill up."""

import contextlib
import json
import os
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
from harness.loop_disk import frozen, on_loop_disk
from harness.monitor import await_health, samples
from harness.syncs import FaultySyncs

EXIT_HALTED = 3
DISK_FULL = 9102
FRAME_HEADER_BYTES = 40
SMALL_LOG_BYTES = 64 << 10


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
        # This is a whole record of 8 bytes, with a wrong checksum.
        store_log.write_bytes(b"torn" + bytes([8, 0, 1]) + bytes(8))
        victim.start()
        table.insert()
        wait_for(lambda: "has started" in victim.last_run(), "the restart")
        assert "had a torn log" in victim.last_run()

        # From here on no write commits without it.
        other.kill()
        table.insert(5)
        table.verify()


def damage_log(node):
    node.kill()
    frames = log_frames(node)
    invert_byte(*frames[len(frames) // 2])


def await_log(node, text):
    wait_for(lambda: text in node.last_run(), f"{node.name} to say '{text}'")


def contents_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def damaged_copies(node):
    return sorted(path.name for path in folder_of(node).glob("damaged-*"))


def await_rebuilding(cluster, node, old_id):
    wait_for(lambda: f"damaged store {old_id} have been rebuilt" in node.log.read_text(), "the new replicas")
    store_ids = {store["id"] for store in ctl(cluster, "stores")}
    assert len(store_ids) == 3 and old_id not in store_ids
    replicas = ctl(cluster, "check")
    assert {replica["verdict"] for replica in replicas} == {"equal"}
    assert {replica["store"] for replica in replicas} == store_ids


def test_store_with_a_damaged_log_is_rebuilt(start_cluster):
    cluster = start_cluster()
    victim, other, _ = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        client.execute("SPLIT TABLE t BETWEEN (0) AND (3000) REGIONS 3")
        table.insert(50)
        old_id = store_of(cluster, victim)["id"]
        damage_log(victim)
        damaged_log = contents_of(folder_of(victim) / "raft")
        victim.start()
        await_log(victim, "joined the cluster")
        assert "is damaged in segment" in victim.last_run()

        # The new store goes on with the work after a crash.
        victim.kill()
        victim.start()
        table.insert(5)
        await_rebuilding(cluster, victim, old_id)
        assert contents_of(folder_of(victim) / f"damaged-{old_id}/raft") == damaged_log
        other.kill()
        table.insert()
        table.verify()


def test_damaged_store_waits_for_pd_and_for_its_peers(start_cluster):
    cluster = start_cluster()
    victim, other, _ = cluster.role("kvnode")
    [pd] = cluster.role("pd")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(50)
        old_id = store_of(cluster, victim)["id"]
        damage_log(victim)
        other.kill()
        pd.kill()
        victim.start()
        await_log(victim, "cannot be replaced yet")
        pd.start()
        await_log(victim, "too few other stores are up")
        assert damaged_copies(victim) == []
        other.start()
        await_rebuilding(cluster, victim, old_id)
        table.verify()


def test_two_damaged_stores_keep_their_data(start_cluster):
    cluster = start_cluster()
    victims = cluster.role("kvnode")[:2]
    with cluster.connect() as client:
        Table(client).insert(50)
    for victim in victims:
        damage_log(victim)
    logs = [contents_of(folder_of(victim) / "raft") for victim in victims]
    for victim in victims:
        victim.start()
    for victim in victims:
        await_log(victim, "too few other stores are up")
    for victim, log in zip(victims, logs):
        victim.send(signal.SIGTERM)
        assert victim.restarted.wait(30) == 0
        assert contents_of(folder_of(victim) / "raft") == log and damaged_copies(victim) == []


def test_damaged_folders_that_are_not_replaced(start_cluster):
    cluster = start_cluster()
    victim = cluster.role("kvnode")[0]
    with cluster.connect() as client:
        Table(client).insert(50)
    damage_log(victim)
    folder = folder_of(victim)
    identity = (folder / "IDENTITY").read_text()

    def refusal(changed_identity, status=3):
        (folder / "IDENTITY").write_text(changed_identity)
        done = subprocess.run(victim.argv, capture_output=True, text=True, timeout=30)
        assert done.returncode == status and (folder / "IDENTITY").read_text() == changed_identity, done.stderr
        return done.stderr

    assert "cluster" in refusal(re.sub(r"cluster=\d+", "cluster=2", identity)).partition("stays as it is")[2]
    assert "format version 99" in refusal(re.sub(r"format=\d+", "format=99", identity), status=1)
    assert "IDENTITY is damaged" in refusal(identity.replace("node=", "nod="))
    assert damaged_copies(victim) == []
    for name in ("damaged-98", "damaged-99"):
        (folder / name).mkdir()
    assert "damaged 2 times before" in refusal(identity)


def test_damaged_store_waits_for_room(start_cluster):
    cluster = start_cluster()
    victim = cluster.role("kvnode")[0]
    with cluster.connect() as client:
        Table(client).insert(50)
    old_id = store_of(cluster, victim)["id"]
    damage_log(victim)
    ballast = folder_of(victim) / "ballast"
    ballast.write_bytes(bytes(50 << 20))
    disk = start_on_small_disk(victim, "64m")
    await_log(victim, "MiB free beside the damaged files")
    (disk / "data/ballast").unlink()
    await_rebuilding(cluster, victim, old_id)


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
    assert done.returncode == 3 and "is damaged in segment" in done.stderr, done.stderr


def attempt(cluster, sql):
    """The statement's rows, or None if it does not end within a second."""
    with contextlib.suppress(pymysql.OperationalError), cluster.connect(read_timeout=1) as client:
        return client.rows(sql)
    return None


def await_checkpoint(node, row):
    """Until the row is in the store's table files, and the small log has been trimmed."""

    def holds_row(path):
        with contextlib.suppress(FileNotFoundError):  # a compaction may delete it meanwhile
            return row[1][100:132] in path.read_bytes()

    wait_for(lambda: any(map(holds_row, (folder_of(node) / "store").glob("*.ldb"))), "the row to be flushed")
    wait_for(lambda: samples(node.http)["raft_log_bytes"] <= SMALL_LOG_BYTES, "the log to be trimmed")


def damage_table_files(node, row):
    """Returns how many copies of the row the store's table files held."""
    count = 0
    for path in (folder_of(node) / "store").glob("*.ldb"):
        for found in re.finditer(re.escape(row[1][100:132]), path.read_bytes()):
            invert_byte(path, found.start())
            count += 1
    return count


def test_damaged_table_file_is_never_served(start_cluster):
    cluster = start_cluster("--kv", "1", "--log-size", str(SMALL_LOG_BYTES))
    [node] = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(100, size=5000)
    await_checkpoint(node, table.rows[2])
    node.kill(signal.SIGTERM)
    assert damage_table_files(node, table.rows[2]) > 0
    node.start()

    def has_halted():
        assert attempt(cluster, "SELECT v FROM t WHERE id = 2") is None
        return node.restarted.poll() == EXIT_HALTED

    wait_for(has_halted, "the halt")
    assert "checksum mismatch" in node.last_run() and "no region can do without it" in node.last_run()


def evict_table_files(node):
    """Returns whether the file system can tell that a read would wait."""
    can_tell = False
    for path in (folder_of(node) / "store").glob("*.ldb"):
        # A compaction may delete it meanwhile.
        with contextlib.suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            try:
                os.preadv(file.fileno(), [bytearray(1)], 0, os.RWF_NOWAIT)
            except OSError as refusal:
                can_tell |= isinstance(refusal, BlockingIOError)
    return can_tell


def test_rows_outside_the_page_cache_are_read_off_the_loop(start_cluster):
    cluster = start_cluster("--kv", "1", "--log-size", str(SMALL_LOG_BYTES))
    [node] = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(200, size=20000)
        await_checkpoint(node, table.rows[190])
        node.kill(signal.SIGTERM)
        node.start()
        assert client.rows("SELECT * FROM t WHERE id = 0") == table.rows[:1]
        # A read that may not wait still starts the disk, and succeeds if that is quick. So each kind gets ten rows.
        if not any(evict_table_files(node) for _ in range(10)):
            pytest.skip("the file system keeps its files in memory")
        for first_id, check in [
            (50, lambda i: client.rows(f"SELECT * FROM t WHERE id = {i}") == [table.rows[i]]),
            (100, lambda i: client.rows(f"SELECT * FROM t WHERE id = {i} FOR UPDATE") == [table.rows[i]]),
            (150, lambda i: client.error(f"INSERT INTO t VALUES ({i}, '')") == 1062),
        ]:
            before = samples(node.http)["kv_cold_requests_total"]
            for row_id in range(first_id, first_id + 40, 4):
                evict_table_files(node)
                assert check(row_id), row_id
            assert samples(node.http)["kv_cold_requests_total"] > before, first_id


def restart_with_damaged_table(node, row):
    await_checkpoint(node, row)
    node.kill(signal.SIGTERM)
    assert damage_table_files(node, row) > 0
    node.start()
    await_log(node, "has started")


def test_store_with_a_damaged_table_file_is_rebuilt(start_cluster):
    cluster = start_cluster("--log-size", str(SMALL_LOG_BYTES))
    victim, other, _ = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(100, size=5000)
        assert {replica["verdict"] for replica in ctl(cluster, "check")} == {"equal"}
        old_id = store_of(cluster, victim)["id"]
        restart_with_damaged_table(victim, table.rows[2])

        # It cannot read its data, or has already halted over it.
        check = run_ctl(cluster, "check", "--format=json")
        assert check.returncode == 1
        assert {replica["store"] for replica in json.loads(check.stdout) if replica["error"]} == {old_id}

        def has_halted():
            run_ctl(cluster, "transfer", ctl(cluster, "regions")[-1]["id"], old_id)
            table.verify()
            return "halting" in victim.last_run()

        wait_for(has_halted, "a read of the damaged block")
        await_rebuilding(cluster, victim, old_id)
        assert "checksum mismatch" in victim.last_run() and damaged_copies(victim) == [f"damaged-{old_id}"]
        other.kill()
        table.insert()
        table.verify()


def test_damage_that_a_peer_has_not_noticed_stops_the_replacement(start_cluster):
    cluster = start_cluster("--log-size", str(SMALL_LOG_BYTES))
    victim, other, _ = cluster.role("kvnode")
    with cluster.connect() as client:
        table = Table(client)
        table.insert(100, size=5000)
    await_checkpoint(other, table.rows[2])
    await_checkpoint(victim, table.rows[2])
    other.kill(signal.SIGTERM)
    victim.kill()
    assert damage_table_files(other, table.rows[2]) > 0
    invert_byte(folder_of(victim) / "raft/checkpoint", 20)
    other.start()
    victim.start()

    def is_refused():
        """The peer halts instead of answering if it comes to lead the region."""
        return "another replica of region" in victim.last_run() or "too few other stores" in other.last_run()

    wait_for(is_refused, "the refusal")
    assert damaged_copies(victim) == damaged_copies(other) == []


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
        assert "Input/output error" in victim.last_run() and "damaged" not in victim.last_run()

        victim.start()
        cluster.role(role)[1].kill()
        table.insert(5)
        table.verify()


def test_stalled_syncs(start_cluster):
    cluster = start_cluster()
    victim = cluster.role("kvnode")[0]
    check_leaders_leave_and_return(cluster, victim, FaultySyncs(victim).stalled())


def test_frozen_file_system(start_cluster):
    cluster = start_cluster()
    victim = cluster.role("kvnode")[0]
    with on_loop_disk(victim) as disk:
        check_leaders_leave_and_return(cluster, victim, frozen(disk))


def check_leaders_leave_and_return(cluster, victim, stall):
    with cluster.connect() as client:
        table = Table(client)
        client.execute("SPLIT TABLE t BETWEEN (0) AND (6000) REGIONS 6")
        wait_for(lambda: store_of(cluster, victim)["leaders"] > 0, "leaders on the store")
        with stall:
            wait_for(lambda: table.insert() or store_of(cluster, victim)["leaders"] == 0, "the leaders to leave")
            await_health(victim, 503, "the disk has stalled")
            assert samples(victim.http)["raft_disk_stalled"] == 1
        assert "the disk has stalled" in victim.last_run()
        wait_for(lambda: table.insert() or store_of(cluster, victim)["leaders"] > 0, "the leaders to return")
        await_health(victim, 200, "ok")
        table.verify()


def start_on_small_disk(node, size):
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
    return Path(f"/proc/{node.pid}/root{disk}")


def test_full_disk(start_cluster):
    cluster = start_cluster("--kv", "1", "--log-size", "1M")
    [node] = cluster.role("kvnode")
    disk = start_on_small_disk(node, "64m")
    await_log(node, "has started")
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
