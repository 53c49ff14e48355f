"""The compose file's own commands, user, volumes and health checks, with namespaces in place of Docker."""

import contextlib
import random
import re
import shutil
import signal
import subprocess

import pymysql
import pytest
import yaml

from harness.cluster import ROOT, Client, Cluster, Node, wait_for
from harness.inserts import Inserts, create_tables

COMPOSE = ["docker-compose", "--file", ROOT / "deploy/compose/compose.yaml", "config"]
DOCKERFILE = (ROOT / "deploy/compose/Dockerfile").read_text()
LARGE_SORT = (
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900)"
    " SELECT REPEAT(MD5(i), 100) AS text FROM n ORDER BY text"
)


def read_services():
    return yaml.safe_load(subprocess.check_output(COMPOSE))["services"]


class Containers:
    def __init__(self, network, package, logs):
        self.network, self.services = network, read_services()
        self.cluster = Cluster(logs, 0)
        self.nodes = {}
        [(user, group)] = re.findall(r"^USER (\d+):(\d+)$", DOCKERFILE, re.M)
        self.as_user = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
        image = network.add_machine("image")
        shutil.copy(package, image.root / "root")
        image.shell(re.search(r"^RUN (useradd .*)", DOCKERFILE, re.M)[1] + "; dpkg --install shoal_*.deb")
        for name, service in self.services.items():
            machine = network.add_machine(service.get("hostname", name), image)
            for volume, target, mode in (text.split(":") for text in service["volumes"]):
                source = network.folder / f"{volume}.volume"
                if not source.exists():
                    subprocess.run(["cp", "--archive", f"{image.root}{target}", source], check=True)
                subprocess.run(["mount", "--bind", "-o", mode, source, f"{machine.root}{target}"], check=True)
            assert service["read_only"]
            subprocess.run(["mount", "-o", "remount,bind,ro", machine.root], check=True)
            settings = [f"{key}={value}" for key, value in service.get("environment", {}).items()]
            argv = machine.command("env", *settings, *self.as_user, *service["entrypoint"], *service.get("command", []))
            self.nodes[name] = Node("", name, 0, argv, "", logs / f"{name}.log")
            self.nodes[name].log.touch()
        self.make_secrets = self.nodes.pop("secrets").argv
        self.cluster.nodes = list(self.nodes.values())

    def start(self, *names):
        for name in names:
            self.nodes[name].start()
            self.network.publish(self.network.machines[name])

    def run(self, name, *words):
        return subprocess.run(
            self.network.machines[name].command(*self.as_user, *words), capture_output=True, text=True
        )

    def is_healthy(self, name):
        """Docker gives every container its user's proxy, if there is one."""
        check = self.services[name]["healthcheck"]["test"][1:]
        return self.run(name, "env", "http_proxy=http://127.0.0.1:1", *check).returncode == 0

    def await_health(self):
        for name in self.nodes:
            wait_for(lambda: self.is_healthy(name), f"{name} to be healthy")

    def await_whole(self):
        done = self.run("pd1", "shoal", "ctl", "wait", "60", "--config", "/etc/shoal/ctl.conf")
        assert done.returncode == 0, done.stderr

    def secret(self, name):
        return self.run("sqlnode1", "cat", f"/etc/shoal/secrets/{name}").stdout.strip()

    def login(self, name):
        return {"host": self.network.machines[name].host.ip, "password": self.secret("root-password")}


@contextlib.contextmanager
def composed(network, package, logs):
    containers = Containers(network, package, logs)
    subprocess.run(containers.make_secrets, check=True)
    try:
        yield containers
    finally:
        for node in reversed(containers.nodes.values()):
            if node.restarted:
                node.kill(signal.SIGINT)
            print(node.name, node.log.read_text()[-2000:], sep="\n")
        containers.cluster.check_logs()


def test_file_is_valid_and_publishes_on_loopback():
    subprocess.run([*COMPOSE, "-q"], check=True)
    ports = [port for service in read_services().values() for port in service.get("ports", [])]
    assert len(ports) == 5 and all(port.startswith("127.0.0.1:") for port in ports)


def test_nodes_start_in_any_order_and_follow_addresses(network, package, tmp_path):
    with composed(network, package, tmp_path) as containers:
        first, *rest = order = random.sample(list(containers.nodes), len(containers.nodes))
        print("order:", order)
        containers.start(first)
        wait_for(lambda: "has started" in containers.nodes[first].log.read_text(), "the first node")
        assert not containers.is_healthy(first)
        containers.start(*rest)
        containers.await_health()

        login = containers.login("sqlnode1")
        with pytest.raises(pymysql.OperationalError, match="Access denied"):
            Client(4000, host=login["host"])
        with Client(4000, **login) as client:
            create_tables(client)
        for name in "sqlnode1", "sqlnode2":
            with Client(4000, **containers.login(name)) as client:
                client.execute("SET tidb_mem_quota_query = 1048576")
                plan = client.records(f"EXPLAIN ANALYZE {LARGE_SORT}")
                assert any("disk:" in row["execution info"] for row in plan)
        dashboard = ["curl", "--silent", "--insecure", "--write-out", "%{http_code}", "https://pd1:8379/"]
        assert containers.run("sqlnode1", *dashboard).stdout.endswith("401")
        admin = "admin:" + containers.secret("dashboard-password")
        assert containers.run("sqlnode1", *dashboard, "--user", admin).stdout.endswith("200")
        subprocess.run(containers.make_secrets, check=True)  # as on every `up`

        # Two containers come back with each other's address, and at first their names are stale.
        moved = [network.machines[name] for name in ("kvnode1", "kvnode2")]
        for machine in moved:
            containers.nodes[machine.name].kill()
        network.swap_addresses(*moved)
        for machine in moved:
            containers.nodes[machine.name].start()
        for machine in moved:
            wait_for(lambda: containers.is_healthy(machine.name), "a moved kvnode")
        for machine in moved:
            network.publish(machine)
        containers.await_whole()

        with Inserts([4000], **login) as inserts:
            # One that keeps running moves, and leaves its peers with connections that are silent.
            network.machines["pd2"].move_to("10.77.0.100")
            network.publish(network.machines["pd2"])
            containers.nodes["pd3"].kill(signal.SIGTERM)
            inserts.await_progress()
        with Client(4000, **containers.login("sqlnode2")) as client:
            inserts.verify(client)
            sqlnodes = client.rows("SELECT INSTANCE FROM information_schema.CLUSTER_INFO WHERE TYPE = 'tidb'")
        assert sorted(sqlnodes) == [("sqlnode1:4000",), ("sqlnode2:4000",)]


def test_slow_and_unknown_names(network, package, tmp_path):
    """pd1 and pd2 resolve more slowly than a dial waits, and pd3 not at all."""
    network.names.delays = {"pd1": 2.5, "pd2": 2.5}
    with composed(network, package, tmp_path) as containers:
        containers.start("pd1", "pd2", "kvnode1")
        wait_for(lambda: containers.is_healthy("kvnode1"), "the kvnode to reach pd")
        complaint = "cannot connect to pd3:2379: Name or service not known"
        wait_for(lambda: complaint in containers.nodes["pd1"].log.read_text(), "the warning")
