"""`shoal dev`: its command line, its manifest, and the lives of its children."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.cluster import PORTS_PER_CLUSTER, PROGRAMS, Cluster, is_running, port_block, running_cluster, wait_for


def shoal(*arguments, program="shoal"):
    return subprocess.run([PROGRAMS / program, *map(str, arguments)], capture_output=True, text=True, timeout=60)


def refusal(folder, port, *flags):
    done = shoal("dev", "--dir", folder, "--port", port, *flags)
    assert done.returncode == 1, done.stderr
    return done.stderr


def processes_naming(text):
    def command_line(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return [path.parent.name for path in Path("/proc").glob("[0-9]*/cmdline") if text.encode() in command_line(path)]


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["dve"], "dve"),
        (["dev", "--prot", "1"], "--prot"),
        (["dev", "stray"], "stray"),
        (["dev", "--pd", "2"], "1, 3 or 5"),
        (["dev", "--kv", "0"], "--kv"),
        (["dev", "--sql", "-1"], "--sql"),
        (["dev", "--port", "65500"], "--port"),
        (["dev", "--dir", ""], "--dir"),
        (["dev", "--log-size", "99999999999G"], "--log-size"),
    ],
)
def test_bad_command_line(arguments, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = shoal(*arguments)
    assert done.returncode == 2 and complaint in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("program", ["shoal", "shoal-pd", "shoal-kvnode", "shoal-sqlnode"])
def test_help_and_version(program):
    assert "Usage:" in shoal("--help", program=program).stdout
    assert shoal("--version", program=program).stdout.startswith(f"{program} ")


def test_manifest(cluster):
    assert [node.role for node in cluster.nodes] == ["pd"] + ["kvnode"] * 3 + ["sqlnode"] * 2
    assert cluster.sql_ports == [cluster.port, cluster.port + 1]
    assert len({node.option("--host") for node in cluster.role("kvnode")}) == 3
    for node in cluster.nodes:
        host, port = node.addr.split(":")
        assert host == "127.0.0.1" and 0 <= int(port) - cluster.port < PORTS_PER_CLUSTER
        assert Path(f"/proc/{node.pid}/cmdline").read_text().split("\0")[:-1] == node.argv
        assert os.path.isabs(node.argv[0])


def test_folder_in_use(cluster):
    with port_block() as port:
        assert "in use" in refusal(cluster.folder, port)
    assert len(json.loads((cluster.folder / "cluster.json").read_text())["nodes"]) == len(cluster.nodes)


def test_port_in_use(tmp_path):
    (tmp_path / "cluster.json").write_text("stale")
    with port_block() as port, socket.create_server(("127.0.0.1", port)):
        assert f"127.0.0.1:{port}: Address already in use" in refusal(tmp_path, port)
    assert list(tmp_path.iterdir()) == []


def test_child_fails_at_start(tmp_path):
    (tmp_path / "kvnode2").mkdir()
    (tmp_path / "kvnode2" / "thesis.txt").touch()
    with port_block() as port:
        message = refusal(tmp_path, port, "--kv", "2")
        assert "kvnode2" in message and "thesis.txt" in message
        assert processes_naming(f"127.0.0.1:{port + 40}") == []
    assert not (tmp_path / "cluster.json").exists()


def test_reopening(tmp_path):
    folder = tmp_path / 'a "quoted" \\ földer'
    with running_cluster(folder, "--kv", "2") as first, port_block() as other_port:
        with first.connect(database=None) as client:
            client.execute("CREATE DATABASE kept")
            client.execute("CREATE TABLE kept.t (id INT PRIMARY KEY)")
            client.execute("INSERT INTO kept.t VALUES (7)")
            client.execute("DROP DATABASE test")
        first.stop()
        assert "--pd 1" in refusal(folder, other_port, "--pd", "3")
        assert "has 2 kvnodes" in refusal(folder, other_port, "--kv", "1")

        for flags, counts in [((), (2, 1)), (("--kv", "3", "--sql", "2"), (3, 2))]:
            again = Cluster(folder, other_port, flags)
            try:
                again.start()
                assert (len(again.role("kvnode")), len(again.role("sqlnode"))) == counts
                with again.connect(database="kept") as client:
                    assert client.value("SELECT id FROM t") == 7
            finally:
                again.stop()


@pytest.mark.parametrize("count, emptied", [(1, ["kvnode1"]), (3, ["kvnode1", "kvnode3"])])
def test_emptied_kvnode_folders(start_cluster, count, emptied):
    cluster = start_cluster("--kv", str(count))
    cluster.stop()
    for name in emptied:
        (cluster.folder / name).rename(cluster.folder / f"{name}.away")
    assert f"{len(emptied)} of the {count} kvnode folders" in refusal(cluster.folder, cluster.port)
    (cluster.folder / "kvnode1.away").rename(cluster.folder / "kvnode1")
    cluster.start()


def test_dead_child_is_only_reported(start_cluster):
    cluster = start_cluster("--kv", "1")
    kvnode = cluster.role("kvnode")[0]
    kvnode.kill()
    output = cluster.folder.with_suffix(".out")
    wait_for(lambda: f"kvnode1 (pid {kvnode.pid}) ended by signal 9" in output.read_text(), "the report")
    assert processes_naming(kvnode.option("--data")) == []
    kvnode.start()
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    assert cluster.process.poll() is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_children_end_with_it(start_cluster, number):
    cluster = start_cluster("--kv", "1")
    cluster.role("kvnode")[0].send(signal.SIGSTOP)
    cluster.process.send_signal(number)
    assert cluster.process.wait(60) == (-number if number == signal.SIGKILL else 0)
    wait_for(lambda: not any(is_running(node.pid) for node in cluster.nodes), "the children to end")
