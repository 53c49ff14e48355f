"""`shoal demo hotspot`, on a cluster with the default threshold."""

import re
import signal
import subprocess

from harness.cluster import PROGRAMS, port_block, wait_for


def demo(port):
    return [PROGRAMS / "shoal", "demo", "hotspot", "--port", str(port), "--seconds", "2"]


def test_it_spreads_the_load_and_leaves_nothing_behind(cluster, connect):
    client = connect()
    before = client.rows("SHOW DATABASES")
    done = subprocess.run(demo(cluster.sql_ports[0]), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"CAUSE +RISING_PRIMARY_KEY\n +FIX +ALTER TABLE", done.stdout)
    shares = [int(share) for share in re.findall(r"store \d+ +\d+ rows/s +(\d+)%", done.stdout)]
    assert sorted(shares[:3]) == [0, 0, 100] and len(shares) == 6
    assert all(5 < share < 65 for share in shares[3:]), done.stdout
    assert client.rows("SHOW DATABASES") == before


def test_it_cleans_up_after_an_interrupt(cluster, connect):
    client = connect()
    before = client.rows("SHOW DATABASES")
    with subprocess.Popen(demo(cluster.sql_ports[0]), stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: client.rows("SHOW DATABASES") != before, "the demo's database")
        process.send_signal(signal.SIGINT)
    assert process.returncode == 1
    assert client.rows("SHOW DATABASES") == before


def test_it_says_what_it_needs():
    with port_block() as port:
        done = subprocess.run(demo(port), capture_output=True, text=True)
    assert done.returncode == 1 and "shoal dev" in done.stderr
    assert subprocess.run([PROGRAMS / "shoal", "demo", "coldspot"], capture_output=True).returncode == 2
