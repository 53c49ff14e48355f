import subprocess

import pytest

from harness.sysbench import Sysbench

SCRIPTS = [
    "oltp_delete",
    "oltp_insert",
    "oltp_point_select",
    "oltp_read_only",
    "oltp_read_write",
    "oltp_update_index",
    "oltp_update_non_index",
    "oltp_write_only",
    "select_random_points",
    "select_random_ranges",
]
ROWS = 500
EVENTS = 100


@pytest.mark.parametrize("script", SCRIPTS)
def test_script_in_both_protocols(cluster, database, connect, script):
    client = connect(1)
    sysbench = Sysbench(cluster.sql_ports[0], database, tables=1, table_size=ROWS)
    sysbench.command(script, "prepare")
    assert client.value("SELECT COUNT(*) FROM sbtest1") == ROWS

    for mode in "auto", "disable":
        run = sysbench.run(script, f"--db-ps-mode={mode}", "--threads=4", f"--events={EVENTS}", "--time=0")
        assert run.transactions == EVENTS

    rows = client.rows("SELECT id, k FROM sbtest1 IGNORE INDEX (k_1) ORDER BY id")
    assert sorted(client.rows("SELECT id, k FROM sbtest1 FORCE INDEX (k_1)")) == rows
    if script == "oltp_delete":
        assert ROWS - 2 * EVENTS <= len(rows) < ROWS
    else:
        assert len(rows) == ROWS + (2 * EVENTS if script == "oltp_insert" else 0)

    sysbench.command(script, "cleanup")
    assert client.rows("SHOW TABLES") == []


def test_mariadb_client(cluster, database):
    script = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, s CHAR(9)); INSERT INTO t (s) VALUES ('grüß');"
    done = subprocess.run(
        ["mariadb", "--no-defaults", "-h127.0.0.1", f"-P{cluster.port}", "-uroot", "--default-character-set=utf8mb4"],
        input=f"USE {database}; {script} SELECT * FROM t;",
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    assert (done.stdout, done.stderr) == ("id\ts\n1\tgrüß\n", "")
