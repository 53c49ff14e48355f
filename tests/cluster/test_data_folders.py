"""A node refuses a data folder that is not its own, and says why."""

import itertools
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import kv
from harness.cluster import PROGRAMS, Cluster, Node, port_block, wait_for
from harness.monitor import await_health

AT_START, DAMAGED = 1, 3
AFTER_ASKING_OTHERS = 3
GET_MEMBERS, STARTED_IDS = 20, 4  # a method of pd, and a field of its answer


def refusal(argv, status=AT_START, **changed_options):
    argv = list(argv)
    for name, value in changed_options.items():
        argv[argv.index(f"--{name}") + 1] = str(value)
    done = subprocess.run(argv, capture_output=True, text=True, timeout=30)
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.mark.parametrize("role", ["pd", "kvnode"])
def test_folder_in_use(cluster, role):
    assert "in use" in refusal(cluster.role(role)[0].argv, listen=f"127.0.0.1:{cluster.port + 99}")


def test_folders_of_others(start_cluster):
    old = start_cluster("--pd", "3", "--kv", "1")
    old.stop()
    new = start_cluster("--pd", "3", "--kv", "1")
    pd, kvnode = new.role("pd")[2], new.role("kvnode")[0]
    pd.kill(signal.SIGTERM)
    kvnode.kill(signal.SIGTERM)

    assert "another cluster" in refusal(kvnode.argv, AFTER_ASKING_OTHERS, data=old.role("kvnode")[0].option("--data"))
    assert "another cluster" in refusal(pd.argv, AFTER_ASKING_OTHERS, data=old.role("pd")[2].option("--data"))
    assert "member 1" in refusal(pd.argv, data=old.role("pd")[0].option("--data"))
    assert "kvnode" in refusal(pd.argv, data=kvnode.option("--data"))

    # The refusals changed nothing.
    old.start()
    with old.connect() as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")


def test_folder_that_lost_its_log(start_cluster):
    cluster = start_cluster("--kv", "1")
    for node in cluster.role("kvnode") + cluster.role("pd"):
        node.kill()
        for part in ("raft", "store"):
            shutil.rmtree(Path(node.option("--data"), part))
            assert "has held data before" in refusal(node.argv, DAMAGED)


def empty_the_pd_leader(cluster):
    def knows_that_all_started(member):
        answer = kv.call(member, GET_MEMBERS, b"")
        return any(kv.message({STARTED_IDS: bytes(ids)}) in answer for ids in itertools.permutations([1, 2, 3]))

    wait_for(lambda: all(map(knows_that_all_started, cluster.role("pd"))), "the members to know of each other's data")
    pd = cluster.pd_leader()
    pd.kill()
    shutil.rmtree(pd.option("--data"))
    return pd


def test_pd_member_that_lost_its_folder(start_cluster):
    pd = empty_the_pd_leader(start_cluster("--pd", "3"))
    assert "has held data before" in refusal(pd.argv, AFTER_ASKING_OTHERS)


def test_pd_member_that_lost_its_folder_waits_for_the_others(start_cluster):
    cluster = start_cluster("--pd", "3", "--kv", "1")
    pd = empty_the_pd_leader(cluster)
    others = [member for member in cluster.role("pd") if member is not pd]
    for member in others:
        member.kill()
    pd.start()
    wait_for(lambda: "waiting for the other pd members" in pd.last_run(), "its first questions to go unanswered")
    for member in others:
        member.start()
    assert pd.restarted.wait(60) == AFTER_ASKING_OTHERS and "has held data before" in pd.last_run()
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")


@pytest.fixture
def founders(tmp_path):
    """Three members of one pd, none of them started."""
    with port_block() as port:
        cluster = Cluster(tmp_path, port)
        addresses = [f"127.0.0.1:{port + i}" for i in range(3)]
        for i, address in enumerate(addresses):
            name, http = f"pd{i + 1}", f"127.0.0.1:{port + 3 + i}"
            options = {"data": tmp_path / name, "listen": address, "http": http, "members": ",".join(addresses)}
            argv = [str(PROGRAMS / "shoal-pd"), *(f"--{option}={value}" for option, value in options.items())]
            cluster.nodes.append(Node("pd", name, 0, argv, address, tmp_path / f"{name}.log", http=http))
            cluster.nodes[-1].log.touch()
        yield cluster.nodes
        cluster.stop()
        cluster.check_logs()


def identity_of(pd):
    wait_for(lambda: "has started" in pd.last_run(), f"{pd.name} to start")
    return (pd.log.with_suffix("") / "IDENTITY").read_text()


def test_late_pd_member_joins_once_the_others_have_a_leader(founders):
    first, second, late = founders
    first.start()
    second.start()
    wait_for(lambda: "cluster=0" not in identity_of(first), "the first member to hold the cluster's id")
    second.kill()
    await_health(first, 503, "no leader")
    late.start()
    wait_for(lambda: "waiting for the other pd members" in late.last_run(), "its first questions to be answered")
    assert "node=0" in identity_of(late)
    second.start()
    await_health(late, 200)
