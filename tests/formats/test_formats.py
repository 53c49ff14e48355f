"""Today's programs open the data folder of each format version, and find in it what its SQL file gives today."""

import re
import tarfile

import pytest

from formats.fixture import FOLDER, archive_of, current_version, run_script, script_of, write
from harness.cluster import running_cluster
from harness.ctl import ctl

KEPT_VERSIONS = sorted(int(archive.name[1:].split(".")[0]) for archive in FOLDER.glob("v*.tar.xz"))
DUPLICATE, NOT_ALLOWED, ACCESS_DENIED, CHECK_FAILS, NO_PARENT = 1062, 1142, 1045, 3819, 1452


def describe(cluster):
    """Every definition and row, as the bytes that a client gets."""
    with cluster.connect(database="kept") as client, cluster.connect(
        database="kept", use_unicode=False, conv={}
    ) as raw:
        found = {"max_connections": client.rows("SELECT @@GLOBAL.max_connections")}
        for user, host in ("reader", "%"), ("writer", "127.0.0.%"):
            found[user] = client.rows("SHOW GRANTS FOR %s@%s", user, host)
        for name, kind in client.rows("SHOW FULL TABLES"):
            definition = client.rows(f"SHOW CREATE TABLE {name}")[0][1]
            found[name] = [re.sub(r"(AUTO_INCREMENT|AUTO_RANDOM_BASE)=\d+", "", definition)]
            if kind == "SEQUENCE":
                continue
            found[name].append(sorted(raw.rows(f"SELECT * FROM {name}"), key=repr))
            for partition in re.findall(r"PARTITION `(\w+)`", definition):
                found[name].append(sorted(raw.rows(f"SELECT * FROM {name} PARTITION ({partition})"), key=repr))
        return found


def check_keys(client):
    """Today's code makes the same keys of the same values, for rows and for index entries."""
    for table, kind in client.rows("SHOW FULL TABLES"):
        if kind != "BASE TABLE":
            continue
        client.execute(f"ADMIN CHECK TABLE {table}")
        key = [
            part["Column_name"] for part in client.records(f"SHOW INDEX FROM {table}") if part["Key_name"] == "PRIMARY"
        ]
        for values in client.rows(f"SELECT {', '.join(key)} FROM {table}") if key else []:
            condition = " AND ".join(f"{column} = %s" for column in key)
            assert client.rows(f"SELECT {', '.join(key)} FROM {table} WHERE {condition}", *values) == [values]


def check_behaviour(cluster, client):
    assert client.error("INSERT INTO collations (id, e) VALUES (9, 'ANGSTROM')") == DUPLICATE
    assert client.error("INSERT INTO parent (n) VALUES (-1)") == CHECK_FAILS
    assert client.error("INSERT INTO child VALUES (9, 2)") == NO_PARENT
    assert client.value("SELECT NEXTVAL(tickets)") == 150  # past the ten that were cached
    client.execute("INSERT INTO sharded VALUES (13)")
    assert client.value("SELECT SUM(n) FROM sharded") == 33
    with cluster.connect(database="kept", user="writer", password="fixture") as writer:
        writer.execute("INSERT INTO parent (n) VALUES (4)")
        assert writer.cursor.lastrowid > 3
        assert writer.error("SELECT * FROM child") == NOT_ALLOWED
    with cluster.connect(database="kept", user="reader", password="fixture") as reader:
        assert reader.value("SELECT note FROM late") == "written after the last checkpoint"
    with pytest.raises(Exception, match=str(ACCESS_DENIED)):
        cluster.connect(database="kept", user="reader", password="wrong")


def check_archive(archive, version, start_cluster, tmp_path):
    reference = start_cluster()
    with reference.connect() as client:
        run_script(client, script_of(version))
    expected = describe(reference)
    reference.stop()

    for has_lost_power in False, True:
        folder = tmp_path / f"opened-{has_lost_power}"
        with tarfile.open(archive) as tar:
            tar.extractall(folder)
        # The store's own log is never synced, so without it the last rows must come from the Raft log.
        for log in folder.glob("*/store/*.log") if has_lost_power else []:
            log.write_bytes(b"")
        with running_cluster(folder) as cluster, cluster.connect(database="kept") as client:
            assert describe(cluster) == expected
            assert {replica["verdict"] for replica in ctl(cluster, "check")} == {"equal"}
            check_keys(client)
            check_behaviour(cluster, client)


def test_the_current_version_is_kept():
    assert current_version() in KEPT_VERSIONS, "write its SQL file, and run tests/formats/write"


@pytest.mark.parametrize("version", KEPT_VERSIONS)
def test_kept_folder(version, start_cluster, tmp_path):
    check_archive(archive_of(version), version, start_cluster, tmp_path)


def test_folder_written_now(start_cluster, tmp_path):
    write(current_version(), tmp_path / "now.tar.xz")
    check_archive(tmp_path / "now.tar.xz", current_version(), start_cluster, tmp_path)
