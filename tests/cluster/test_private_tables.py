"""Temporary tables and CREATE TABLE ... SELECT: who sees them, and what becomes of them when their session ends."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import wait_for

NO_SUCH_TABLE, TABLE_EXISTS, TABLE_DENIED, DATABASE_DENIED, INTERRUPTED = 1146, 1050, 1142, 1044, 1317


def jobs_on(client, table):
    jobs = client.records("ADMIN SHOW DDL JOBS 100")
    return [job["JOB_TYPE"] for job in reversed(jobs) if job["TABLE_NAME"] == table]


def test_closing_a_connection_drops_its_temporary_tables(connect):
    owner, watcher = connect(), connect(1)
    owner.execute("CREATE TEMPORARY TABLE closed (a INT)")
    owner.close()
    wait_for(lambda: jobs_on(watcher, "closed") == ["create table", "drop table"], "the drop")


@pytest.mark.timeout(120)
def test_another_sqlnode_drops_the_temporary_tables_of_a_dead_one(start_cluster):
    cluster = start_cluster("--kv", "1", "--sql", "2")
    with cluster.connect(0) as doomed, cluster.connect(1) as survivor:
        doomed.execute("CREATE TEMPORARY TABLE orphan (a INT)")
        survivor.execute("CREATE TEMPORARY TABLE kept SELECT 1 AS a")
        cluster.role("sqlnode")[0].kill()
        wait_for(lambda: "drop table" in jobs_on(survivor, "orphan"), "the drop")
        assert survivor.rows("SELECT a FROM kept") == [(1,)]
        cluster.stop()  # with a temporary table still open


def test_a_table_is_unseen_until_it_is_full_and_its_name_may_be_taken_meanwhile(connect):
    maker, rival = connect(), connect(1)
    rival.execute("DO GET_LOCK('filling', 0)")
    with ThreadPoolExecutor() as pool:
        refusal = pool.submit(maker.error, "CREATE TABLE contested SELECT GET_LOCK('filling', 60) AS a")
        wait_for(lambda: jobs_on(rival, "contested"), "the staged table")
        assert rival.error("SELECT * FROM contested") == NO_SUCH_TABLE
        rival.execute("CREATE TABLE contested (b INT)")
        rival.execute("DO RELEASE_LOCK('filling')")
        assert refusal.result() == TABLE_EXISTS
    assert maker.rows("SELECT b FROM contested") == []
    assert jobs_on(rival, "contested") == ["create table", "create table", "drop table"]


def test_a_temporary_table_needs_no_privileges_and_lends_none_to_its_namesake(connect, database):
    root = connect()
    root.execute("CREATE TABLE secret SELECT 'hidden' AS a")
    root.execute("CREATE USER temporaries IDENTIFIED BY 'word'")
    root.execute(f"GRANT CREATE ON `{database}`.made TO temporaries")
    user = connect(user="temporaries", password="word")
    assert user.error("CREATE TEMPORARY TABLE secret (a INT)") == DATABASE_DENIED
    assert user.error("CREATE TABLE made SELECT 1") == TABLE_DENIED
    root.execute(f"GRANT CREATE TEMPORARY TABLES ON `{database}`.* TO temporaries")
    assert user.error("CREATE TEMPORARY TABLE copied SELECT * FROM secret") == TABLE_DENIED
    assert user.error("CREATE TEMPORARY TABLE copied LIKE secret") == TABLE_DENIED

    user.execute("CREATE TEMPORARY TABLE secret (a INT)")
    for sql in ("TRUNCATE secret", "INSERT INTO secret VALUES (1)", "UPDATE secret SET a = a + 1"):
        user.execute(sql)
    user.execute("ALTER TABLE secret ADD b INT")
    assert user.rows("SELECT * FROM secret") == [(2, None)]
    for sql in ("RENAME TABLE secret TO made", "DROP VIEW secret", "CREATE TABLE secret (a INT)"):
        assert user.error(sql) == TABLE_DENIED
    user.execute("DROP TABLE secret")
    user.execute("DROP TEMPORARY TABLE IF EXISTS secret")
    assert user.error("DROP TABLE secret") == TABLE_DENIED
    assert root.value("SELECT a FROM secret") == "hidden"
    root.execute("DROP USER temporaries")


def test_a_killed_statement_leaves_no_table(connect):
    maker, killer = connect(), connect()
    victim = maker.value("SELECT CONNECTION_ID()")
    with ThreadPoolExecutor() as pool:
        refusal = pool.submit(maker.error, "CREATE TABLE endless SELECT BENCHMARK(1e15, 1) AS a")
        wait_for(lambda: jobs_on(killer, "endless"), "the staged table")
        killer.execute(f"KILL QUERY {victim}")
        assert refusal.result() == INTERRUPTED
    assert jobs_on(killer, "endless") == ["create table", "drop table"]
    maker.execute("CREATE TABLE endless SELECT 1 AS a")
