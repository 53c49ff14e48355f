"""The .deb and its units. The cluster is set up and operated by the commands of docs/operations.md."""

import contextlib
import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from deployment.machines import write_script
from harness.cluster import PROGRAMS, ROOT, Client, Cluster, wait_for
from harness.inserts import Inserts, create_tables

MANUAL = (ROOT / "docs/operations.md").read_text()
UNITS = ["shoal-pd.service", "shoal-kvnode@1.service", "shoal-sqlnode.service"]


def add_server(network, name, package):
    machine = network.add_machine(name)
    network.publish(machine)
    shutil.copy(package, machine.root / "root")
    shutil.copy(Path(__file__).with_name("systemctl.py"), machine.root / "usr/local/bin/systemctl")
    write_script(
        machine.root / "usr/local/bin/ssh",
        f'host=$1; shift; exec nsenter --target 1 --root --wd {network.folder}/"$host"/enter sh -c "$*"',
    )
    (machine.root / "etc/apt/apt.conf.d/test").write_text('APT::Get::Assume-Yes "1"; APT::Get::ReInstall "1";\n')
    return machine


def steps_of(network, heading):
    """Each machine and script of the section's blocks that start with "# on"."""
    [section] = re.findall(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", MANUAL, re.M | re.S)
    blocks = re.findall(r"```sh\n# on (.*?)\n(.*?)```", section, re.S)
    assert blocks, heading
    return [(network.machines[name], script) for where, script in blocks for name in re.findall(r"db\d", where)]


def follow(network, heading, **variables):
    settings = "".join(f"{name}={value}\n" for name, value in variables.items())
    return "".join(machine.shell(settings + script) for machine, script in steps_of(network, heading))


def listed(machine, what):
    return json.loads(machine.shell(f"shoal ctl {what} --format json --config /etc/shoal/ctl.conf"))


def id_on(machine, what, name):
    [found] = [row["id"] for row in listed(machine, what) if row["address"].startswith(f"{name}:")]
    return found


def test_package_names_nobody_who_did_not_ask(package):
    maintainer = subprocess.check_output(["dpkg-deb", "--field", package, "Maintainer"], text=True)
    assert maintainer == "The Shoal project <no-reply@shoal.invalid>\n"


@pytest.mark.parametrize("folder", ["usr/bin", "usr/local/bin"])
def test_units_need_only_the_programs(network, folder):
    machine = network.add_machine("plain")
    shutil.copytree(ROOT / "deploy/systemd", machine.root / "root/units")
    verify = "systemd-analyze verify --recursive-errors=no units/*.service 2>&1"
    assert machine.shell(f"! {verify}").count("is not executable") == len(UNITS)
    for role in "pd", "kvnode", "sqlnode":
        shutil.copy(PROGRAMS / f"shoal-{role}", machine.root / folder)
    assert machine.shell(verify) == ""


def test_package_on_one_machine(network, package):
    machine = add_server(network, "laptop", package)
    machine.shell("apt-get install ./shoal_*.deb")
    assert machine.shell("find /etc/systemd -name 'shoal*'; ls -A /etc/shoal/secrets") == ""

    assert machine.shell(f"systemd-analyze verify --recursive-errors=no {' '.join(UNITS)} 2>&1") == ""
    for unit in UNITS:
        machine.shell(f"systemd-analyze security --offline=true --threshold=20 {unit}")
        text = (machine.root / "lib/systemd/system" / unit.replace("@1", "@")).read_text()
        assert re.search(r"^Documentation=man:(\S+)\(8\)$.*^ExecStart=/usr/bin/\1 ", text, re.M | re.S)

    for command in "shoal-pd", "shoal-kvnode", "shoal-sqlnode", "shoal dev", "shoal ctl", "shoal secrets":
        options = set(re.findall(r"^  (--[a-z-]+)", machine.shell(f"{command} --help"), re.M))
        page = machine.shell(f"MANWIDTH=200 man {command.replace(' ', '-')}")
        assert options and options <= set(re.findall(r"--[a-z-]+", page))

    # Every setting that a shipped file suggests is read, and only the secrets are then missing.
    for command, name in ("shoal-pd", "pd"), ("shoal-kvnode", "kvnode-1"), ("shoal-sqlnode", "sqlnode"):
        complaint = machine.shell(f"! {command} --config <(sed 's/^#\\([a-z]\\)/\\1/' /etc/shoal/{name}.conf) 2>&1")
        assert "/etc/shoal/secrets/tls" in complaint and "--help" not in complaint

    sql = re.search(r"```sql\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    machine.shell("useradd --create-home visitor")
    (machine.root / "home/visitor/quickstart.sql").write_text(sql + "SELECT name FROM event;")
    with subprocess.Popen(
        machine.command("setpriv", "--reuid=visitor", "env", "-C", "/home/visitor", "shoal", "dev")
    ) as dev:
        try:
            wait_for((machine.root / "home/visitor/shoal-data/cluster.json").exists, "shoal dev")
            output = machine.shell("mariadb -h 127.0.0.1 -P 4000 -u root test < /home/visitor/quickstart.sql")
        finally:
            dev.terminate()
    assert output.endswith("hello\n") and dev.returncode == 0

    machine.shell("shoal secrets --dir /etc/shoal/secrets; touch /var/lib/shoal/precious")
    assert "kept /var/lib/shoal" in machine.shell("dpkg --purge shoal")
    machine.shell("test -f /var/lib/shoal/precious -a -f /etc/shoal/secrets/root-password -a ! -e /etc/shoal/pd.conf")


def upgrade_under_load(network, loads):
    """Only the restart of a sqlnode may show, and only to its own clients."""
    restarted = []
    for machine, script in steps_of(network, "Upgrading"):
        for line in map(str.strip, script.split("&&")):
            machine.shell(line)
            for load in loads.values():
                load.await_progress(3)
            if "shoal-sqlnode" in line:
                assert "shoal-pd" not in line and "shoal-kvnode" not in line and loads[machine.name].errors
                loads[machine.name].errors.clear()
            assert [error for load in loads.values() for error in load.errors] == [], (machine.name, line)
            restarted += line.split()[2:] if line.startswith("systemctl restart") else []
    assert sorted(restarted) == sorted([unit.removesuffix(".service") for unit in UNITS] * 3)


@pytest.mark.timeout(600)
def test_manual(network, package):
    db1, db2, db3, db4 = (add_server(network, f"db{number}", package) for number in range(1, 5))
    try:
        follow(network, "With systemd")
        password = db1.shell("cat /etc/shoal/secrets/root-password").strip()
        logins = {machine.name: {"host": machine.host.ip, "password": password} for machine in (db1, db2, db3)}
        loads = {name: Inserts([4000], pause=0.05, **login) for name, login in logins.items()}
        tokens = itertools.count(1)
        with Client(4000, **logins["db1"]) as client:
            create_tables(client)
            client.execute("CREATE DATABASE shop")
            client.execute("CREATE TABLE shop.item (id BIGINT AUTO_RANDOM PRIMARY KEY, name TEXT)")
            client.execute("INSERT INTO shop.item (name) VALUES ('ä'), ('b')")
            items = client.rows("SELECT * FROM shop.item")
            follow(network, "Backup")
            client.execute("DROP DATABASE shop")
            follow(network, "Restore")
            assert client.rows("SELECT * FROM shop.item") == items
            assert "AUTO_RANDOM(5)" in client.rows("SHOW CREATE TABLE shop.item")[0][1]

        with contextlib.ExitStack() as running:
            for load in loads.values():
                load.tokens = tokens
                running.enter_context(load)
            store, member = id_on(db1, "stores", "db2"), id_on(db1, "members", "db2")
            db2.shell("kill -KILL $(cat /run/shoal-kvnode@1.pid)")
            follow(network, "A kvnode", store=store)
            db2.shell("kill -KILL $(cat /run/shoal-pd.pid)")
            follow(network, "A pd member", member=member)
            assert id_on(db1, "stores", "db2") != store and id_on(db1, "members", "db2") != member

            upgrade_under_load(network, loads)

            follow(network, "Adding a store")
            wait_for(lambda: [row["replicas"] > 0 for row in listed(db1, "stores")] == [True] * 4, "replicas on db4")
            follow(network, "Removing a store", store=id_on(db1, "stores", "db4"))
            assert len(listed(db1, "stores")) == 3
        with Client(4000, **logins["db3"]) as client:
            for load in loads.values():
                assert load.errors == []
                load.verify(client)
    finally:
        for machine in network.machines.values():
            for log in sorted((machine.root / "var/log/units").glob("*.log")):
                print(machine.name, log.name, log.read_text()[-2000:], sep="\n")
            Cluster(machine.root / "var/log/units", 0).check_logs()
