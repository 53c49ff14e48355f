"""/health, /metrics, the alert rules, and the HTTP server under them."""

import contextlib
import http.client
import os
import re
import signal
import socket
import ssl
import subprocess

import pymysql
import pytest

from harness.cluster import PROGRAMS, ROOT, port_block, wait_for
from harness.monitor import await_health, get, samples

RULES = ROOT / "deploy/prometheus/alerts.yml"
CONNECTIONS_MAX = 64


def promtool(*arguments, text=None):
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, timeout=100)
    assert result.returncode == 0, result.stdout + result.stderr


def dial(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=60)


def exchange(address, request):
    """All that the server sends before it hangs up."""
    with dial(address) as peer, contextlib.suppress(ConnectionError):
        peer.sendall(request)
        return peer.makefile("rb").read()
    return b""


@contextlib.contextmanager
def running(log, program, *flags):
    """A node started by hand. Gives the address of its HTTP server."""
    with log.open("w") as output:
        process = subprocess.Popen([PROGRAMS / program, *map(str, flags)], stderr=output)
    try:
        yield wait_for(lambda: re.search(r"serving HTTP at (\S+)\n", log.read_text()), program)[1]
    finally:
        process.terminate()
        assert process.wait(60) == 0, log.read_text()


@pytest.fixture(scope="module")
def pages(cluster):
    with cluster.connect() as client:
        client.execute("CREATE TABLE test.confidential (id INT PRIMARY KEY)")
        client.execute("INSERT INTO test.confidential VALUES (1)")
        pages = [get(node.http, "/metrics")[1] for node in cluster.nodes]
        client.execute("DROP TABLE test.confidential")
    return pages


def test_promtool_accepts_every_nodes_metrics(pages):
    for page in pages:
        promtool("check", "metrics", text=page)
        assert re.fullmatch(r"((# HELP |# TYPE )?shoal_.*\n)+", page) and "confidential" not in page


def test_promtool_accepts_the_rules_and_their_cases():
    promtool("check", "rules", RULES)
    promtool("test", "rules", RULES.with_name("alerts_test.yml"))


def test_the_rules_select_only_what_is_served(pages):
    lines = "".join(pages)
    selectors = re.findall(r'(shoal_\w+)(?:\{(\w+)=~?"([^"]*)"\})?', RULES.read_text())
    assert len(selectors) > 15
    for name, label, values in selectors:
        for value in values.split("|"):
            start = f'{name}{{{label}="{value}"' if label else name
            assert re.search(rf"^{re.escape(start)}[{{}}, ]", lines, re.M), start


def test_the_manual_lists_every_metric_and_alert(pages):
    manual = (ROOT / "docs/monitoring.md").read_text()
    served = set(re.findall(r"^# TYPE shoal_(\w+)", "".join(pages), re.M))
    section = manual[manual.index("## Metrics") : manual.index("## Alerts")]
    listed = {name for cell in re.findall(r"^\| (`.*?) \|", section, re.M) for name in re.findall(r"`(\w+)", cell)}
    assert listed == served
    assert set(re.findall(r"`(Shoal\w+)`", manual)) == set(re.findall(r"alert: (\w+)", RULES.read_text()))


def test_the_counters_follow_the_work(start_cluster):
    cluster = start_cluster("--threads", "2")
    [sqlnode] = cluster.role("sqlnode")
    with cluster.connect() as client, cluster.connect() as other:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
        client.execute("SPLIT TABLE t BY (1000)")
        client.execute("INSERT INTO t VALUES (0, 0)")
        before = samples(sqlnode.http)
        syncs = sum(samples(node.http)["raft_sync_duration_seconds_count"] for node in cluster.role("kvnode"))
        for id in range(1, 11):
            (client, other)[id % 2].execute(f"INSERT INTO t VALUES ({id}, 0)")
        client.execute("INSERT INTO t VALUES (11, 0), (1001, 0)")
        client.execute("INSERT INTO t VALUES " + ",".join(f"({id}, 0)" for id in range(500, 1000)) + ", (1002, 0)")
        client.execute("SELECT * FROM t WHERE id = 1 FOR UPDATE")
        for mistake in "INSERT INTO t VALUES (1, 0)", "SELEKT":
            with pytest.raises(pymysql.MySQLError):
                client.execute(mistake)
        after = samples(sqlnode.http)
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    exactly = {
        'sql_statements_total{kind="insert"}': 13,
        'sql_statement_duration_seconds_bucket{kind="insert",le="+Inf"}': 13,
        'sql_statements_total{kind="select"}': 1,
        'sql_errors_total{code="1062"}': 1,
        'sql_errors_total{code="1064"}': 1,
        'sql_rows_total{use="affected"}': 513,
        'sql_rows_total{use="sent"}': 1,
    }
    assert {name: grown[name] for name in exactly} == exactly
    at_least = {
        'txn_commits_total{form="one_phase"}': 10,
        'txn_commits_total{form="async"}': 1,
        'txn_commits_total{form="two_phase"}': 1,
        "txn_commit_duration_seconds_count": 12,
        "txn_lock_duration_seconds_count": 1,
        "txn_tso_duration_seconds_count": 13,
    }
    assert {name: min(grown[name], least) for name, least in at_least.items()} == at_least
    assert after["sql_connections"] == 2 and after["process_resident_memory_bytes"] > 1 << 20
    stores = [samples(node.http) for node in cluster.role("kvnode")]
    assert sum(store["raft_sync_duration_seconds_count"] for store in stores) >= syncs + 2 * 12

    def pd_agrees_with_the_stores():
        pd = samples(cluster.pd_leader().http)
        stores = [samples(node.http) for node in cluster.role("kvnode")]
        return pd['pd_regions{state="healthy"}'] == sum(store["kv_leaders"] for store in stores) > 1 and all(
            pd[f'pd_store_leaders{{store="{store["kv_store_id"]:.0f}"}}'] == store["kv_leaders"] for store in stores
        )

    wait_for(pd_agrees_with_the_stores, "pd's counts")


def test_health_follows_the_loss_of_a_majority(start_cluster):
    cluster = start_cluster("--pd", "3")
    [sqlnode], stores = cluster.role("sqlnode"), cluster.role("kvnode")
    for node in cluster.nodes:
        await_health(node, 200, "ok")

    leader = cluster.pd_leader()
    for node in stores[:2]:
        node.send(signal.SIGSTOP)
    await_health(sqlnode, 503, "the kvnodes do not answer")
    assert samples(sqlnode.http)['healthy{role="sqlnode"}'] == 0
    wait_for(lambda: samples(cluster.pd_leader().http)['pd_regions{state="unavailable"}'] > 0, "pd to notice")
    stores[0].send(signal.SIGCONT)
    wait_for(lambda: samples(cluster.pd_leader().http)['pd_regions{state="degraded"}'] > 0, "pd to notice")
    stores[1].send(signal.SIGCONT)

    followers = [node for node in cluster.role("pd") if node is not leader]
    for node in followers:
        node.kill()
    await_health(leader, 503, "no leader")
    await_health(stores[2], 503, "pd has not")
    await_health(sqlnode, 503, "no timestamp")
    followers[0].start()
    for node in leader, followers[0], *stores, sqlnode:
        await_health(node, 200, "ok")


def test_nodes_started_by_hand_each_find_a_port_and_are_unhealthy_alone(tmp_path):
    with port_block() as port, contextlib.ExitStack() as nodes:
        absent_pd = "--pd", f"127.0.0.1:{port}"
        addresses = [
            nodes.enter_context(
                running(tmp_path / f"{i}.log", *command, "--listen", f"127.0.0.1:{port + i}", *absent_pd)
            )
            for i, command in enumerate(
                [("shoal-kvnode", "--data", tmp_path / name) for name in "ab"] + [("shoal-sqlnode",)], 1
            )
        ]
        assert len(set(addresses)) == 3 and all(address.startswith("127.0.0.1:") for address in addresses)
        for address in addresses:
            status, reason = get(address, "/health")
            assert status == 503 and "the cluster yet" in reason
            promtool("check", "metrics", text=get(address, "/metrics")[1])
        command = [PROGRAMS / "shoal-sqlnode", "--listen", f"127.0.0.1:{port + 9}", "--http", addresses[0]]
        refusal = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert refusal.returncode == 1 and f"--http: cannot listen on {addresses[0]}" in refusal.stderr


def test_one_port_takes_http_and_https_and_a_stop_ends_open_connections(tmp_path):
    subprocess.run([PROGRAMS / "shoal", "cert", "--dir", tmp_path / "tls"], check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=tmp_path / "tls/ca.pem")
    with port_block() as port, contextlib.ExitStack() as peers:
        flags = "--data", tmp_path / "pd", "--listen", f"127.0.0.1:{port}", "--tls-dir", tmp_path / "tls"
        with running(tmp_path / "log", "shoal-pd", *flags, "--http", f"127.0.0.1:{port + 1}") as address:
            peers.enter_context(dial(address))
            peers.enter_context(dial(address)).sendall(b"GET /hea")
            wait_for(lambda: get(address, "/health") == (200, "ok\n"), "pd")
            secure = peers.enter_context(trust.wrap_socket(dial(address), server_hostname="shoal-node"))
            secure.sendall(b"GET /metrics HTTP/1.1\r\nHost: shoal-node\r\nConnection: close\r\n\r\n")
            assert b"\nshoal_pd_is_leader 1\n" in secure.makefile("rb").read()


def test_bad_requests_are_refused(cluster):
    address = cluster.nodes[0].http
    assert get(address, "/metrics/../etc/passwd") == (404, "there is no such page\n")
    assert b" 405 " in exchange(address, b"POST /health HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n")
    for request in (
        b"GET /health HTTP/1.1\r\nHost: x\r\nLong: " + b"x" * 20000 + b"\r\n\r\n",
        b"GET /health HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\nbody",
        b"\x16\x03\x01 a handshake, though the node has no certificate",
        b"\xff nonsense\r\n\r\n",
    ):
        assert b" 200 " not in exchange(address, request)
    assert exchange(address, b"HEAD /health HTTP/1.0\r\n\r\n").endswith(b"Content-Length: 3\r\n\r\n")


@pytest.mark.skipif(not os.environ.get("SHOAL_LONG_TESTS"), reason="needs SHOAL_LONG_TESTS=1")
def test_a_request_that_never_ends_is_cut_off(cluster):
    assert exchange(cluster.nodes[0].http, b"GET /health HTTP/1.1\r\n") == b""


def test_idle_connections_cannot_keep_a_probe_out(cluster):
    address = cluster.role("sqlnode")[0].http
    files = samples(address)["process_open_fds"]
    with contextlib.ExitStack() as stack:
        idlers = [stack.enter_context(dial(address)) for _ in range(4 * CONNECTIONS_MAX)]
        for idler in idlers[::2]:
            with contextlib.suppress(ConnectionError):
                idler.sendall(b"GET /health HTTP/1.1\r\n")
        probe = stack.enter_context(contextlib.closing(http.client.HTTPConnection(address, timeout=60)))
        for _ in range(2):
            probe.request("GET", "/health")
            assert probe.getresponse().read() == b"ok\n"
        assert idlers[1].recv(1) == b""
        assert samples(address)["process_open_fds"] < files + 1.5 * CONNECTIONS_MAX
