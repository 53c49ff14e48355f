"""Config files, `shoal secrets`, `shoal ctl wait`, and what a node tells systemd."""

import os
import socket
import subprocess

import pytest

from harness.cluster import PROGRAMS, port_block
from harness.ctl import ctl, run_ctl


def run(program, *words):
    return subprocess.run([PROGRAMS / program, *map(str, words)], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "text, complaint",
    [
        (b"[kvnode]\ncahce-size = 1G\n", "unknown key 'cahce-size'"),
        (b"[kvnode]\ndata[2] = d\n", "unknown key 'data[2]'"),
        (b"[kvnode]\nconfig = other\n", "unknown key 'config'"),
        (b"[kvnode]\ndata = d\ncache-size = lots\n", "cache-size: 'lots' is not a number"),
        (b"[kvnode]\ndata =\n", "data: the value is empty"),
        (b"[kvnode]\ndata = a\ndata = b\n", "data: it is set twice"),
        (b"[kvnode]\ndata = a\n[kvnode]\ndata = b\n", "data: it is set twice"),
        (b'[kvnode]\ndata = "a"\n', "without quotes"),
        (b"[kvnode]\ndata = a # the fast disk\n", "a line of its own"),
        (b"[kvnode]\njust words\n", "just words"),
        (b"[pd]\ndata = a\n", "unknown section [pd]"),
        (b"data = a\n", "[kvnode] must come before"),
        (b"", "[kvnode] must come before"),
        ("[kvnode]\ndata = a\n".encode("utf-16"), "UTF-16"),
        pytest.param(b"#" * 70000, "larger than 64 KiB", id="huge"),
    ],
)
def test_bad_file(tmp_path, monkeypatch, text, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.conf").write_bytes(text)
    done = run("shoal-kvnode", "--config", "my.conf")
    assert done.returncode == 2 and "my.conf" in done.stderr and complaint in done.stderr
    assert os.listdir() == ["my.conf"]


def test_cache_that_does_not_fit_the_memory(tmp_path):
    with port_block() as port:
        addresses = [f"--{name}=127.0.0.1:{port + i}" for i, name in enumerate(["listen", "http", "pd"])]
        done = run("shoal-kvnode", *addresses, "--data", tmp_path / "data", "--cache-size", "1G")
    assert done.returncode == 2 and "must fit in the 288 MiB that a memory-size of 384 MiB has" in done.stderr
    assert not (tmp_path / "data").exists()


def test_missing_file(tmp_path):
    assert "No such file" in run("shoal-pd", "--config", tmp_path / "absent").stderr
    assert "Is a directory" in run("shoal-sqlnode", "--config", tmp_path).stderr


@pytest.mark.parametrize("mark, newline", [("", "\n"), ("", "\r\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_file_as_saved(cluster, tmp_path, mark, newline):
    config = tmp_path / "ctl.conf"
    address = cluster.role("pd")[0].addr
    config.write_bytes(
        (mark + newline.join(["# für uns", "[ctl]", f"  pd = {address} \t", "", "format=json"])).encode()
    )
    assert (
        run("shoal", "ctl", "members", "--config", config).stdout == run_ctl(cluster, "members", "--format=json").stdout
    )
    table = run("shoal", "ctl", "members", "--format", "table", "--config", config).stdout
    assert address in table and "{" not in table


def test_secrets_are_private_random_and_kept(tmp_path):
    def contents(folder):
        assert run("shoal", "secrets", "--dir", folder).returncode == 0
        return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}

    first = contents(tmp_path / "a")
    assert sorted(first) == ["dashboard-password", "root-password", "tls/ca.pem", "tls/node.key", "tls/node.pem"]
    assert all((tmp_path / "a" / name).stat().st_mode & 0o077 == 0 for name in first if not name.endswith(".pem"))
    assert contents(tmp_path / "a") == first
    assert len({*first.values(), *contents(tmp_path / "b").values()}) == 10


def test_node_without_peers_is_ready_and_says_what_it_lacks(tmp_path):
    with port_block() as port, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0shoal-test-{port}")
        manager.settimeout(60)
        flags = [f"--{name}=127.0.0.1:{port + offset}" for offset, name in enumerate(["listen", "http", "pd"])]
        environment = {**os.environ, "NOTIFY_SOCKET": f"@shoal-test-{port}"}
        with subprocess.Popen([PROGRAMS / "shoal-kvnode", "--data", tmp_path, *flags], env=environment) as node:
            try:
                assert manager.recv(999) == b"READY=1"
                assert manager.recv(999) == b"STATUS=this store has not joined the cluster yet"
            finally:
                node.terminate()
        assert (manager.recv(999), node.returncode) == (b"STOPPING=1", 0)


def test_wait_names_the_node_that_is_down(start_cluster):
    cluster = start_cluster("--pd", "3")
    assert ctl(cluster, "wait", 60) == {"whole": True}
    for node in cluster.role("kvnode")[1], next(pd for pd in cluster.role("pd") if pd is not cluster.pd_leader()):
        node.kill()
        done = run_ctl(cluster, "wait", 1)
        assert done.returncode == 1 and f"at {node.addr} is down" in done.stderr
