"""TLS for SQL clients, and mutual TLS between nodes."""

import contextlib
import shutil
import socket
import ssl
import subprocess

import pymysql
import pytest

from harness.cluster import PROGRAMS, Cluster, Node, port_block, wait_for

LOGIN_DENIED = 1045


def unverified():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def tls_version(client):
    return client.rows("SHOW STATUS LIKE 'Ssl_version'")[0][1]


def run(program, *flags):
    return subprocess.run([PROGRAMS / program, *flags], capture_output=True, text=True, timeout=60)


def make_certificates(folder):
    run("shoal", "cert", "--dir", folder).check_returncode()
    return folder


def test_a_client_chooses_whether_to_use_tls(connect):
    older = unverified()
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    assert [tls_version(connect(ssl=choice)) for choice in (None, older, unverified())] == ["", "TLSv1.2", "TLSv1.3"]


def test_megabytes_pass_both_ways(connect):
    text = "".join(map(str, range(600_000)))
    assert connect(ssl=unverified()).value("SELECT REPEAT(%s, 3)", text) == text * 3


def test_an_account_can_insist_on_tls(cluster, connect):
    connect().execute("CREATE USER insists IDENTIFIED BY 'secret' REQUIRE SSL")
    for password, choice in ("wrong", unverified()), ("secret", None):
        with pytest.raises(pymysql.MySQLError, match=str(LOGIN_DENIED)):
            cluster.connect(0, None, user="insists", password=password, ssl=choice)
    for sqlnode in 0, 1:  # only the first has seen the password, and takes the fast path
        cluster.connect(sqlnode, None, user="insists", password="secret", ssl=unverified()).close()


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """One node of each kind, all with certificates."""
    folder = tmp_path_factory.mktemp("secured")
    tls = make_certificates(folder / "tls")
    with port_block() as port:
        pd = f"127.0.0.1:{port + 1}"
        flags = {
            "sqlnode": ["--pd", pd, "--threads", "2", "--sql-cert", f"{tls}/node.pem", "--sql-key", f"{tls}/node.key"],
            "pd": ["--data", f"{folder}/pd", "--replicas", "1"],
            "kvnode": ["--data", f"{folder}/kvnode", "--pd", pd],
        }
        cluster = Cluster(folder, port)
        for offset, (role, own) in enumerate(flags.items()):
            address = f"127.0.0.1:{port + offset}"
            argv = [str(PROGRAMS / f"shoal-{role}"), "--listen", address, "--tls-dir", str(tls), *own]
            cluster.nodes.append(Node(role, role, 0, argv, address, folder / f"{role}.log", None if offset else port))
        try:
            for node in cluster.nodes:
                node.log.touch()
                node.start()
            wait_for(lambda: "serving MySQL" in cluster.nodes[0].log.read_text(), "the sqlnode")
            yield cluster
        finally:
            cluster.stop()
            cluster.check_logs()


def test_nodes_with_certificates_form_a_cluster(secured):
    verifying = ssl.create_default_context(cafile=secured.folder / "tls/ca.pem")
    verifying.check_hostname = False
    with secured.connect(ssl=verifying) as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY, body LONGTEXT)")
        client.execute("INSERT INTO t VALUES (1, REPEAT('a', 3000000))")
        assert client.value("SELECT body FROM t") == "a" * 3_000_000
        nodes = client.rows("SELECT type, instance FROM information_schema.cluster_info")
    assert nodes == list(zip(["tidb", "pd", "tikv"], [node.addr for node in secured.nodes]))


def test_shoal_ctl_needs_the_certificates(secured):
    command = ["shoal", "ctl", "stores", "--pd", secured.role("pd")[0].addr]
    assert secured.role("kvnode")[0].addr in run(*command, "--tls-dir", secured.folder / "tls").stdout
    assert run(*command).returncode == 1


def is_greeted(node, certificates):
    """A node sends its greeting to every peer that it admits."""
    context = unverified()
    if certificates:
        context.load_cert_chain(certificates / "node.pem", certificates / "node.key")
    with contextlib.suppress(ssl.SSLError, ConnectionError):
        with context.wrap_socket(connect_to(node)) as stream:
            return bool(stream.recv(1))
    return False


def connect_to(node):
    host, port = node.addr.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


@pytest.mark.parametrize("role", ["pd", "kvnode"])
def test_a_peer_without_the_clusters_certificate_is_turned_away(secured, tmp_path, role):
    [node] = secured.role(role)
    foreign = make_certificates(tmp_path / "foreign")
    assert [is_greeted(node, folder) for folder in (secured.folder / "tls", None, foreign)] == [True, False, False]
    with connect_to(node) as plain, contextlib.suppress(ConnectionResetError):
        plain.sendall(bytes(64))
        assert plain.recv(1) in (b"", b"\x15")  # nothing, or a TLS alert
    assert "closed the connection from" in node.log.read_text()


@pytest.mark.parametrize("program", ["shoal-pd", "shoal-kvnode"])
def test_no_node_starts_beyond_loopback_without_certificates(tmp_path, isolated, program):
    flags = ["--data", tmp_path, "--listen", "0.0.0.0:2379", "--advertise", "127.0.0.1:2379"]
    refusal = subprocess.run([*isolated, PROGRAMS / program, *flags], capture_output=True, text=True, timeout=60)
    assert (refusal.returncode, "shoal cert" in refusal.stderr) == (1, True), refusal.stderr


def test_certificates_are_private_never_overwritten_and_checked_at_start(tmp_path):
    ours, other = make_certificates(tmp_path / "ours"), make_certificates(tmp_path / "other")
    key = (ours / "node.key").read_bytes()
    assert (ours / "node.key").stat().st_mode & 0o777 == 0o600
    assert run("shoal", "cert", "--dir", ours).returncode == 1
    assert (ours / "node.key").read_bytes() == key
    shutil.copy(other / "node.key", ours)
    refusal = run("shoal-pd", "--data", tmp_path / "pd", "--tls-dir", ours)
    assert (refusal.returncode, "node.key" in refusal.stderr) == (1, True), refusal.stderr
