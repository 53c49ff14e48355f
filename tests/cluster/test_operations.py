"""Stores come and go under load, and `shoal ctl` steers them."""

import contextlib
import json
import random
import re
import signal
import socket

from harness.cluster import wait_for
from harness.ctl import add_kvnode, add_node, ctl, leaders_of_ids, run_ctl, store_of
from harness.inserts import Inserts, create_tables
from harness.monitor import get
from harness.writers import Writers


def create_still_table(client):
    """Return a function that gives its checksum."""
    client.execute("CREATE TABLE still (id INT PRIMARY KEY, filler TEXT)")
    client.execute("SPLIT TABLE still BETWEEN (0) AND (20000) REGIONS 20")
    client.execute("INSERT INTO still VALUES " + ",".join(f"({id}, REPEAT({id}, 9))" for id in range(0, 20000, 40)))
    return lambda: client.rows("SELECT COUNT(*), BIT_XOR(CRC32(CONCAT(id, filler))) FROM still")


def is_even(cluster):
    counts = [store["replicas"] for store in ctl(cluster, "stores")]
    mean = sum(counts) / len(counts)
    return all(abs(count - mean) <= 0.15 * mean for count in counts) and not ctl(cluster, "moves")


def test_cluster_grows_and_shrinks_under_load(start_cluster):
    cluster = start_cluster()
    with cluster.connect() as client:
        create_tables(client)
        checksum = create_still_table(client)
        before = checksum()
        with Inserts(cluster.sql_ports) as inserts:
            add_kvnode(cluster)
            add_kvnode(cluster)
            wait_for(lambda: is_even(cluster), "five even stores")
            for node in cluster.role("kvnode")[:2]:
                store = store_of(cluster, node)["id"]
                removal = run_ctl(cluster, "remove", store)
                assert (removal.stdout, "replicas left" in removal.stderr) == (f"Store {store} is removed.\n", True)
                node.await_exit()
                assert "was removed from the cluster" in node.log.read_text()
            inserts.await_progress()
        assert inserts.errors == []
        inserts.verify(client)
        assert checksum() == before
    left = {store["id"] for store in ctl(cluster, "stores")}
    assert len(left) == 3
    assert all(set(region["voters"]) == left for region in ctl(cluster, "regions"))


def test_lost_store_is_replaced_and_planned_stop_hands_over(start_cluster):
    cluster = start_cluster("--kv", "4", "--pd-flags=--repair-after=3")
    lost, stopped, *_ = cluster.role("kvnode")
    with cluster.connect() as client:
        create_tables(client)
        with Inserts(cluster.sql_ports) as inserts:
            wait_for(lambda: store_of(cluster, lost)["replicas"], "replicas on the first store")
            lost.kill()
            wait_for(lambda: store_of(cluster, lost)["replicas"] == 0, "the repair")
            wait_for(lambda: all(len(region["voters"]) == 3 for region in ctl(cluster, "regions")), "three voters")
            assert store_of(cluster, lost)["state"] == "lost"
            stopped.kill(signal.SIGTERM)
            inserts.await_progress()
        assert inserts.errors == []
        inserts.verify(client)


def test_ctl_lists_transfers_and_refuses(start_cluster):
    cluster = start_cluster()
    region = ctl(cluster, "regions")[0]
    follower = next(store for store in region["voters"] if store != region["leader"])
    wait_for(lambda: not ctl(cluster, "regions")[0]["lagging"], "the followers")
    assert ctl(cluster, "transfer", region["id"], follower) == {"region": region["id"], "leader": follower}

    for words, status, reason in [
        (["drain", follower], 1, "2 hosts are up for the 3 replicas"),
        (["remove", 987654], 1, "there is no store 987654"),
        (["transfer", 987654, follower], 1, "there is no region 987654"),
        (["drain"], 2, "drain takes STORE"),
        (["drain", "one"], 2, "'one' is not an id"),
        (["stores", "--format", "xml"], 2, "neither table nor json"),
        (["explode"], 2, "Unknown command"),
    ]:
        done = run_ctl(cluster, *words)
        assert (done.returncode, done.stdout) == (status, "") and reason in done.stderr

    zone = 'süd "1"\n\\'
    node = add_kvnode(cluster, "--zone", zone)
    store = store_of(cluster, node)
    assert store["zone"] == zone
    assert len(run_ctl(cluster, "stores").stdout.splitlines()) == 5
    assert ctl(cluster, "drain", store["id"])["role"] == "drained"
    assert ctl(cluster, "resume", store["id"])["role"] == "serving"


def test_each_sqlnode_inserts_through_its_own_leader(start_cluster):
    cluster = start_cluster("--kv", "4", "--sql", "3", "--pd-flags=--spread-ids-above=300")
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)")
        with Writers(cluster.sql_ports, "INSERT INTO t (n) VALUES " + ",".join(["(0)"] * 200), pause=0.2) as writers:
            wait_for(lambda: len(leaders_of_ids(cluster, writers.last_ids)) == 3, "three leaders")
        assert client.value("SELECT COUNT(*) FROM t") == writers.row_count


def test_hot_region_splits_and_its_halves_part(start_cluster):
    cluster = start_cluster("--pd-flags=--split-above=3")
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        client.execute("INSERT INTO t VALUES " + ",".join(f"({id})" for id in range(1000)))
        noise = random.Random(1)

        def read_and_look():
            for id in noise.sample(range(1000), 500):
                assert client.value("SELECT id FROM t WHERE id = %s", id) == id
            return len(leaders_of_ids(cluster, [0, 999])) == 2

        wait_for(read_and_look, "two leaders", 120)
    cuts = [re.fullmatch(r"t_\d+_r_(\d+)", region["start"]) for region in ctl(cluster, "regions")]
    assert any(cut and 300 < int(cut[1]) < 700 for cut in cuts)


def test_nodes_that_were_told_only_of_the_founder_outlive_it(start_cluster):
    def all_know(member):
        """Each of a sqlnode's two loops learns by itself."""
        return all(
            node.last_run().count(f"learned of the pd member at {member.addr}") >= (2 if node.sql_port else 1)
            for node in cluster.nodes
            if node.role != "pd"
        )

    cluster = start_cluster("--threads", "2")
    [founder] = cluster.role("pd")
    with cluster.connect() as client:
        create_tables(client)
        for _ in range(2):
            add_node(cluster, "pd", f"--join={founder.addr}")
        wait_for(lambda: [member["role"] for member in ctl(cluster, "members")].count("voter") == 2, "two voters")
        wait_for(lambda: all(map(all_know, cluster.role("pd")[1:])), "the nodes to learn of the members")
        founder.kill()
        client.execute("CREATE TABLE later (id INT PRIMARY KEY)")
        client.execute("SPLIT TABLE later BY (5)")  # for which a kvnode needs pd
        assert len(client.rows("SHOW TABLE later REGIONS")) == 2
    for survivor in cluster.role("pd")[1:]:
        assert not json.loads(get(survivor.http, "/overview.json")[1]).get("failure")


def test_pd_is_found_after_many_members_that_are_gone(start_cluster):
    cluster = start_cluster()
    with contextlib.ExitStack() as stack:
        gone = [stack.enter_context(socket.socket()) for _ in range(20)]
        for closed in gone:
            closed.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{closed.getsockname()[1]}" for closed in gone]
        node = add_kvnode(cluster, "--pd=" + ",".join([*addresses, cluster.pd_leader().addr]))
        wait_for(lambda: get(node.http, "/health")[0] == 200, "the new store to be healthy")


def test_the_dashboard_of_the_last_member_finds_it(start_cluster):
    cluster = start_cluster()
    [founder] = cluster.role("pd")
    heir = add_node(cluster, "pd", f"--join={founder.addr}")
    wait_for(lambda: "voter" in [member["role"] for member in ctl(cluster, "members")], "a second voter")
    assert ctl(cluster, "remove-member", 1) == {"member": 1, "role": "removed"}
    founder.kill()
    wait_for(lambda: not json.loads(get(heir.http, "/overview.json")[1]).get("failure"), "an overview")


def test_pd_grows_and_its_founder_leaves(start_cluster):
    cluster = start_cluster()
    [founder] = cluster.role("pd")
    assert "no majority" in run_ctl(cluster, "remove-member", 1).stderr
    with cluster.connect() as client:
        create_tables(client)
        with Inserts(cluster.sql_ports) as inserts:
            for _ in range(2):
                add_node(cluster, "pd", f"--join={founder.addr}")
            wait_for(lambda: [member["role"] for member in ctl(cluster, "members")].count("voter") == 2, "two voters")
            assert ctl(cluster, "remove-member", 1) == {"member": 1, "role": "removed"}
            founder.kill()
            inserts.await_progress()
        assert inserts.errors == []
        inserts.verify(client)
    assert sorted(member["role"] for member in ctl(cluster, "members")) == ["leader", "voter"]
