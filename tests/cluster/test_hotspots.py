"""Every cause of a hotspot on one cluster at once, since each takes seconds to show and to clear."""

import contextlib
import os
import random
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from harness.cluster import running_cluster, wait_for
from harness.hotspots import PacedLoad, busiest_share, hotspots, inserts, quoted

HOSTILE = "a`b'; DROP TABLE t; -- \\ é"
SPREAD_ROWS = "id BIGINT AUTO_RANDOM PRIMARY KEY"
AHEAD = "PRE_SPLIT_REGIONS = 3"


@dataclass
class Case:
    definition: str
    statement: Callable[[int], str]
    cause: str
    fix: str | None  # with {} for the table
    index: str | None = None
    per_second: int = 10


def scattered(_):
    return str(random.getrandbits(60))


CASES = {
    "rowid": Case(
        "(n INT)", inserts("rowid", str), "RISING_ROWID", "ALTER TABLE {} SHARD_ROW_ID_BITS = 3 PRE_SPLIT_REGIONS = 3"
    ),
    "generated": Case(
        "(id BIGINT AUTO_INCREMENT PRIMARY KEY COMMENT 'kept', n INT)",
        inserts("`generated` (n)", str),
        "RISING_PRIMARY_KEY",
        "ALTER TABLE {} ALTER COLUMN `id` SET AUTO_RANDOM(3, 54), PRE_SPLIT_REGIONS = 3",
    ),
    "narrow": Case(
        "(id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY COMMENT 'it''s 🐟', n INT, UNIQUE (n) SHARD_BITS = 3)",
        inserts("narrow (n)", str),
        "RISING_PRIMARY_KEY",
        "ALTER TABLE {} MODIFY `id` bigint unsigned NOT NULL AUTO_INCREMENT COMMENT 'it''s 🐟',"
        " ALTER COLUMN `id` SET AUTO_RANDOM(3, 53), PRE_SPLIT_REGIONS = 3",
    ),
    "explicit": Case(
        "(id BIGINT AUTO_INCREMENT PRIMARY KEY)",
        inserts("explicit", lambda i: str(8 * i)),
        "RISING_PRIMARY_KEY",
        "ALTER TABLE {} PARTITION BY KEY (`id`) PARTITIONS 8",
    ),
    HOSTILE: Case(
        f"(kind CHAR(1), {quoted(HOSTILE)} INT, PRIMARY KEY (kind, {quoted(HOSTILE)}))",
        inserts(quoted(HOSTILE), lambda i: f"'{'abc'[i % 3]}', {-i}"),
        "RISING_PRIMARY_KEY",
        f"ALTER TABLE {{}} PARTITION BY KEY (`kind`, {quoted(HOSTILE)}) PARTITIONS 8",
    ),
    "child": Case(
        "(id INT AUTO_INCREMENT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES child (id), KEY (up) SHARD_BITS = 3)",
        inserts("child (up)", lambda _: "NULL"),
        "RISING_PRIMARY_KEY",
        None,
    ),
    "stamped": Case(
        f"({SPREAD_ROWS}, at DATETIME, KEY by_time (at)) {AHEAD}",
        inserts("stamped (at)", lambda _: "NOW()"),
        "RISING_INDEX",
        "ALTER TABLE {} ALTER INDEX `by_time` SHARD_BITS = 3",
        "by_time",
    ),
    "queued": Case(
        f"({SPREAD_ROWS}, state VARCHAR(9), KEY by_state (state)) {AHEAD}",
        inserts("queued (state)", lambda i: "'new'" if i % 4 else "'held'"),
        "REPEATED_INDEX_VALUE",
        "ALTER TABLE {} ALTER INDEX `by_state` SHARD_BITS = 3",
        "by_state",
    ),
    "unsplit": Case(
        "(id CHAR(36) COLLATE utf8mb4_0900_ai_ci PRIMARY KEY)",
        inserts("unsplit", lambda _: f"'{uuid.uuid4()}'"),
        "UNSPLIT_TABLE",
        "SPLIT TABLE {} REGIONS 8",
    ),
    "unsplit_shards": Case(
        f"({SPREAD_ROWS}, n INT)", inserts("unsplit_shards (n)", str), "UNSPLIT_TABLE", "SPLIT TABLE {} REGIONS 8"
    ),
    "unsplit_index": Case(
        f"({SPREAD_ROWS}, token BIGINT, UNIQUE KEY by_token (token)) {AHEAD}",
        inserts("unsplit_index (token)", scattered),
        "UNSPLIT_TABLE",
        "SPLIT TABLE {} INDEX `by_token` REGIONS 8",
        "by_token",
    ),
    "counter": Case(
        "(id INT PRIMARY KEY, n INT, KEY (n))",
        lambda _: "INSERT INTO counter VALUES (1, 1) ON DUPLICATE KEY UPDATE n = n + 1",
        "HOT_ROW",
        None,
        per_second=50,
    ),
}
CURABLE = {name: case for name, case in CASES.items() if case.fix}
# Each region of the first two takes more than the threshold.
CALM = {
    "even": (f"({SPREAD_ROWS}, n INT) PRE_SPLIT_REGIONS = 2", inserts("even (n)", str)),
    "hashed": ("(id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 3", inserts("hashed", str)),
    "light": ("(id INT PRIMARY KEY)", inserts("light", str, rows_each=1), 3),
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """The cluster and its loads by table. The threshold is low, so that a slow build can exceed it."""
    flags = "--sql", "2", "--pd-flags=--hotspot-above=10"
    with running_cluster(tmp_path_factory.mktemp("hot") / "data", *flags) as cluster, contextlib.ExitStack() as stack:
        tables = {name: (case.definition, case.statement, case.per_second) for name, case in CASES.items()} | CALM
        with cluster.connect() as client:
            for name, (definition, *_) in tables.items():
                client.execute(f"CREATE TABLE {quoted(name)} {definition}")
        loads = {
            name: stack.enter_context(PacedLoad(cluster.connect(number % 2), *load))
            for number, (name, (_, *load)) in enumerate(tables.items())
        }
        yield cluster, loads


def diagnoses(client):
    return sorted(
        ((row["TABLE_NAME"], row["INDEX_NAME"], row["CAUSE"], row["FIX"]) for row in hotspots(client)), key=repr
    )


def await_diagnoses(client, cases):
    expected = [
        (name, case.index, case.cause, case.fix and case.fix.replace("{}", f"`test`.{quoted(name)}"))
        for name, case in cases.items()
    ]
    deadline = time.monotonic() + 60
    while (found := diagnoses(client)) != sorted(expected, key=repr) and time.monotonic() < deadline:
        time.sleep(0.25)
    assert found == sorted(expected, key=repr)


def check_diagnosis(cluster, loads):
    for sqlnode in 0, 1:
        with cluster.connect(sqlnode) as client:
            await_diagnoses(client, CASES)
    with cluster.connect() as client:

        def names_the_leader():
            [region] = client.records("SHOW TABLE rowid REGIONS")
            rate = pytest.approx(loads["rowid"].rows_per_second(), rel=0.2)
            found = [list(row.values())[:5] for row in hotspots(client)]
            return ["test", "rowid", None, region["LEADER_STORE_ID"], rate] in found

        wait_for(names_the_leader, "the store, and the rate at which rows are acknowledged")


def check_privileges(cluster):
    with cluster.connect() as admin:
        admin.execute("CREATE USER visitor")
        with cluster.connect(database=None, user="visitor") as visitor:
            assert hotspots(visitor) == []
            admin.execute("GRANT INSERT ON test.rowid TO visitor")
            await_diagnoses(visitor, {"rowid": CASES["rowid"]})


def check_fixes(cluster):
    with cluster.connect() as client, cluster.connect(1, database=None) as fixer:
        # Whatever the quotes and backslashes of the session that runs it.
        fixer.execute("SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
        for name, case in CURABLE.items():
            assert busiest_share(client, name, case.index) == 1
            fixer.execute(case.fix.replace("{}", f"`test`.{quoted(name)}"))
        await_diagnoses(client, {name: case for name, case in CASES.items() if not case.fix})
        for name, case in CURABLE.items():
            wait_for(lambda: busiest_share(client, name, case.index) < 0.55, f"the writes of {name} to spread")
            client.execute(f"ADMIN CHECK TABLE {quoted(name)}")
        assert "COMMENT 'kept'" in client.rows("SHOW CREATE TABLE `generated`")[0][1]
        assert 2**50 < client.value("SELECT MAX(id) FROM `generated`") < 2**53


def test_causes_are_named_and_fixes_spread_the_load(loaded):
    cluster, loads = loaded
    check_diagnosis(cluster, loads)
    check_privileges(cluster)
    check_fixes(cluster)
    for name in CASES:
        loads[name].stop()
    with cluster.connect() as client:
        await_diagnoses(client, {})


def test_split_without_bounds_or_writes_divides_the_stored_keys(connect):
    client = connect()
    client.execute("CREATE TABLE source (id INT PRIMARY KEY)")
    assert client.rows("SPLIT TABLE source REGIONS 4")[0][0] == 0
    client.execute("INSERT INTO source VALUES " + ",".join(f"({i * i})" for i in range(8)))
    assert client.rows("SPLIT TABLE source REGIONS 4")[0][0] == 3
    starts = [region["START_KEY"].rpartition("_r_")[2] for region in client.records("SHOW TABLE source REGIONS")]
    assert starts[1:] == ["4", "16", "36"]
    assert client.error("SPLIT TABLE source REGIONS 0") == client.error("SPLIT TABLE source REGIONS 1001") == 1105


@pytest.mark.skipif(not os.environ.get("SHOAL_LONG_TESTS"), reason="needs SHOAL_LONG_TESTS=1")
def test_a_streamed_transaction_shows_before_it_commits(start_cluster):
    cluster = start_cluster("--pd-flags=--hotspot-above=10")
    with cluster.connect() as client:
        client.execute("CREATE TABLE rowid (filler TEXT)")
        with PacedLoad(cluster.connect(autocommit=False), inserts("rowid", lambda _: "REPEAT('x', 20000)")):
            await_diagnoses(client, {"rowid": CASES["rowid"]})
