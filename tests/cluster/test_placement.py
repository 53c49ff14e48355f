from collections import Counter

from harness.cluster import wait_for


def leaders(client, table):
    return Counter(region["LEADER_STORE_ID"] for region in client.records(f"SHOW TABLE {table} REGIONS"))


def test_each_sqlnode_has_its_own_range_of_ids(connect):
    first, second = connect(0), connect(1)
    first.execute("CREATE TABLE t (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)")
    ids = []
    for client in first, second, first, second:
        client.execute("INSERT INTO t (n) VALUES (0)")
        ids.append(client.value("SELECT LAST_INSERT_ID()"))
    assert ids == [1, 30001, 2, 30002]


def test_split_table_is_led_by_all_stores(connect):
    client, bystander = connect(0), connect(1)
    client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    client.execute("INSERT INTO t VALUES " + ",".join(f"({id})" for id in range(0, 9000, 100)))
    assert bystander.value("SELECT COUNT(*) FROM t") == 90

    assert client.rows("SPLIT TABLE t BETWEEN (0) AND (9000) REGIONS 3")[0][0] == 2
    wait_for(lambda: len(leaders(client, "t")) == 3, "a leader on each store")

    # Its routes are from before the split.
    assert bystander.execute("UPDATE t SET id = id + 1") == 90
    assert client.value("SELECT SUM(id) FROM t") == sum(range(1, 9000, 100))


def test_leaders_return_to_a_restarted_store(start_cluster):
    cluster = start_cluster()
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        client.execute("SPLIT TABLE t BETWEEN (0) AND (120000) REGIONS 12")
        node = cluster.role("kvnode")[0]
        node.kill()
        wait_for(lambda: len(leaders(client, "t")) == 2, "the other stores to take over")
        node.start()
        wait_for(lambda: len(counts := leaders(client, "t")) == 3 and min(counts.values()) >= 3, "even leaders")
