"""The tables and cases of wide.py. `n` is the size of the run: the rows of `orders`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

Text = str | Callable[[int], str]  # in a string, {n} stands for the size

SCATTERED = "i * 7919 % 1000003"
WIDE_COLUMNS = range(100)
INDEXED_COLUMNS = range(10)


def repeated(statement: str, count: int, n: int) -> str:
    """Copies in which {i} counts up and {key} is scattered below `n`."""
    return ";\n".join(statement.format(i=i, key=i * 7919 % n, n=n) for i in range(count))


def listed(template: str, numbers: Iterable[int], separator: str = ", ") -> str:
    return separator.join(template.format(number) for number in numbers)


@dataclass(frozen=True)
class Table:
    definition: str
    values: str  # of row i
    share: float = 1  # of n rows


TABLES = {
    "orders": Table(
        "(id INT PRIMARY KEY, customer INT NOT NULL, status VARCHAR(10) NOT NULL, amount DECIMAL(12, 2) NOT NULL, "
        "placed DATETIME NOT NULL, note VARCHAR(100) NOT NULL, KEY (customer), KEY (placed))",
        f"i, {SCATTERED} % ({{n}} DIV 10), ELT(1 + i % 4, 'new', 'paid', 'sent', 'closed'), {SCATTERED} / 100, "
        "TIMESTAMP '2020-01-01 00:00:00' + INTERVAL i MINUTE, CONCAT(MD5(i), ' ', SHA1(i))",
    ),
    "customers": Table(
        "(id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, region INT NOT NULL, profile JSON)",
        "i, MD5(i), i % 50, JSON_OBJECT('tier', i % 7, 'tags', JSON_ARRAY('a', MD5(i)))",
        0.1,
    ),
    "events": Table("(source INT, at INT, PRIMARY KEY (source, at))", "i % 200, i"),
    "wide": Table(
        f"(id INT PRIMARY KEY, {listed('n{0} INT, s{0} VARCHAR(100)', WIDE_COLUMNS)})",
        f"i, {listed('i + {0}, MD5(i + {0})', WIDE_COLUMNS)}",
        0.02,
    ),
    "blobs": Table("(id INT PRIMARY KEY, body MEDIUMTEXT)", "i, REPEAT(MD5(i), 3000)", 0.002),
    "named": Table(
        "(name VARCHAR(64) COLLATE utf8mb4_unicode_ci PRIMARY KEY, email VARCHAR(80) COLLATE utf8mb4_general_ci, "
        "UNIQUE KEY (email))",
        "CONCAT('Näme ', MD5(i)), CONCAT(SHA1(i), '@example.com')",
        0.2,
    ),
    "indexed": Table(
        f"(id INT PRIMARY KEY, {listed('k{0} INT, KEY (k{0})', INDEXED_COLUMNS)})",
        f"i, {listed(f'({SCATTERED} + {{0}}) * 31 % 100003', INDEXED_COLUMNS)}",
        0.1,
    ),
    "parted": Table(
        "(id INT PRIMARY KEY, k INT NOT NULL, note CHAR(32), KEY (k)) PARTITION BY HASH (id) PARTITIONS 128",
        f"i, {SCATTERED} % ({{n}} DIV 5), MD5(i)",
        0.2,
    ),
}


@dataclass(frozen=True)
class Case:
    """A script for the command-line client, or a command with {login} for the flags that reach the server."""

    tables: str = ""  # that it reads
    sql: Text = ""
    before: Text = ""  # not timed; `scratch` is dropped before it
    command: str = "mariadb {login} --quick --skip-column-names"
    beside: str = ""  # a command that runs meanwhile
    compares_output: bool = True


def copy_of(table: str, condition: str = "TRUE") -> str:
    return f"CREATE TABLE scratch LIKE {table}; INSERT INTO scratch SELECT * FROM {table} WHERE {condition}"


def many(tables: str, statement: str, count: int = 1000, before: Text = "") -> Case:
    return Case(tables, lambda n: repeated(statement, count, n), before)


def filling(table: str, rows: str = "TRUE") -> Case:
    return Case(table, f"INSERT INTO scratch SELECT * FROM {table} WHERE {rows}", copy_of(table, "FALSE"))


def changing(sql: Text, checked: str = "COUNT(*), SUM(amount)", rows: str = "id < {n} DIV 5") -> Case:
    """On a copy of some orders."""

    def script(n: int) -> str:
        return f"{text_of(sql, n)}; SELECT {checked} FROM scratch"

    return Case("orders customers", script, copy_of("orders", rows))


def in_one_transaction(statement: str, share: float) -> Callable[[int], str]:
    return lambda n: f"BEGIN; {repeated(statement, int(n * share), n)}; COMMIT"


def multirow_inserts(n: int) -> str:
    return "".join(
        f"INSERT INTO scratch VALUES {','.join(ROW.format(i=i, key=i * 7919 % n) for i in range(first, first + 1000))};"
        for first in range(0, n, 1000)
    )


def queue_work(n: int) -> str:
    """Producers add jobs in tens, and a consumer takes the oldest one by one."""
    take = "SELECT id INTO @id FROM scratch ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED;"
    take += "DELETE FROM scratch WHERE id = @id;"
    return f"INSERT INTO scratch (job) VALUES {listed('({0})', range(10))}; BEGIN; {take * 10} COMMIT;" * (n // 1000)


def some_keys(n: int) -> Sequence[int]:
    """10,000 at the default size."""
    return [i * 7919 % n for i in range(n // 50)]


def text_of(text: Text, n: int) -> str:
    return text(n) if callable(text) else text.replace("{n}", str(n))


def sysbench(script: str, *options: str) -> Case:
    return Case("sbtest1", command=" ".join(["sysbench", script, "{sysbench}", *options, "run"]), compares_output=False)


QUEUE = "CREATE TABLE scratch (id BIGINT AUTO_INCREMENT PRIMARY KEY, job INT NOT NULL)"
CATALOG = listed("CREATE TABLE IF NOT EXISTS t{0} (id INT PRIMARY KEY, a INT, b TEXT, KEY (a))", range(100), ";")
HERE = "table_schema = DATABASE() AND table_name LIKE 't%'"
ROW = "({i}, {key}, 'new', 1.50, '2021-02-03 04:05:06', 'a note of {i}')"
NO_ORDERS = copy_of("orders", "FALSE")
BOTH = "orders customers"
THEIRS = "FROM orders WHERE customer = customers.id"
FROM_THEM = "FROM events WHERE source = customers.id"

CASES = {
    # Short statements, from one client.
    "point-select": many("orders", "SELECT * FROM orders WHERE id = {key}"),
    "point-select-tls": Case(
        "orders", lambda n: repeated("SELECT * FROM orders WHERE id = {key}", 1000, n), command="mariadb {login} --ssl"
    ),
    "index-lookup": many("orders", "SELECT * FROM orders WHERE customer = {i} ORDER BY id"),
    "short-join": many(BOTH, "SELECT name FROM orders JOIN customers c ON c.id = customer WHERE orders.id = {key}"),
    "latest-ten": many("orders", "SELECT id, note FROM orders WHERE id < {key} ORDER BY id DESC LIMIT 10"),
    "no-table": many("", "SELECT {i} + 1, CONCAT('a', {key})"),
    "single-insert": many("orders", f"INSERT INTO scratch VALUES {ROW}", 300, NO_ORDERS),
    "upsert": changing(
        lambda n: repeated(f"INSERT INTO scratch VALUES {ROW} ON DUPLICATE KEY UPDATE amount = 2", 300, n // 5)
    ),
    "named-prepared": Case(
        "orders",
        lambda n: "PREPARE s FROM 'SELECT * FROM orders WHERE id = ?';"
        + repeated("SET @k = {key}; EXECUTE s USING @k", 1000, n),
    ),
    "queue": Case(sql=queue_work, before=QUEUE),
    # Many clients.
    "prepared": sysbench("oltp_read_only", "--events=1000"),
    "text": sysbench("oltp_read_only", "--events=1000", "--db-ps-mode=disable"),
    "prepared-writes": sysbench("oltp_write_only", "--events=1000"),
    "scan-beside-oltp": Case(
        "orders sbtest1",
        "SELECT status, COUNT(*), SUM(amount) FROM orders GROUP BY 1 ORDER BY 1;" * 5,
        beside="sysbench oltp_read_write {sysbench} --rate=200 --time=3600 run",
    ),
    # Scans.
    "count": Case("orders", "SELECT COUNT(*) FROM orders"),
    "all-rows": Case("orders", "SELECT * FROM orders ORDER BY id"),
    "all-rows-tls": Case("orders", "SELECT * FROM orders ORDER BY id", command="mariadb {login} --ssl --quick"),
    "like": Case("orders", "SELECT COUNT(*) FROM orders WHERE note LIKE '%abc%'"),
    "regexp": Case("orders", "SELECT COUNT(*) FROM orders WHERE note REGEXP 'a[0-9]+bc'"),
    "json": Case("customers", "SELECT COUNT(*) FROM customers WHERE JSON_EXTRACT(profile, '$.tier') = 3"),
    "index-range": Case("orders", "SELECT SUM(amount) FROM orders FORCE INDEX (customer) WHERE customer < {n} DIV 50"),
    "backwards": Case("orders", "SELECT id FROM orders WHERE amount < 100 ORDER BY id DESC"),
    "offset-paging": Case(
        "orders", lambda n: listed("SELECT * FROM orders ORDER BY id LIMIT {0}, 20", range(0, n, n // 10), ";")
    ),
    "offset-by-index": Case("orders", lambda n: f"SELECT * FROM orders ORDER BY placed LIMIT {n // 10}, 20"),
    "in-keys": Case("orders", lambda n: f"SELECT SUM(amount) FROM orders WHERE id IN ({listed('{0}', some_keys(n))})"),
    "in-index": Case(
        "orders", lambda n: f"SELECT COUNT(*) FROM orders WHERE customer IN ({listed('{0}', some_keys(n))})"
    ),
    "in-no-index": Case(
        "orders", lambda n: f"SELECT COUNT(*) FROM orders WHERE amount IN ({listed('{0}', some_keys(n))})"
    ),
    "in-pairs": Case(
        "orders", lambda n: f"SELECT COUNT(*) FROM orders WHERE (id, customer) IN ({listed('({0}, 7)', some_keys(n))})"
    ),
    "or-chain": Case(
        "orders", lambda n: f"SELECT COUNT(*) FROM orders WHERE {listed('id = {0}', some_keys(n), ' OR ')}"
    ),
    "union-chain": Case("orders", listed("SELECT note FROM orders WHERE id = {0}", range(500), " UNION ALL ")),
    # Sorting and grouping.
    "sort": Case("orders", "SELECT id FROM orders ORDER BY note"),
    "top-ten": Case("orders", "SELECT * FROM orders ORDER BY amount DESC, id LIMIT 10"),
    "few-groups": Case("orders", "SELECT status, COUNT(*), AVG(amount) FROM orders GROUP BY 1 ORDER BY 1"),
    "many-groups": Case("orders", "SELECT customer, SUM(amount) FROM orders GROUP BY 1 ORDER BY 2, 1 LIMIT 5"),
    "by-month": Case("orders", "SELECT DATE_FORMAT(placed, '%Y-%m'), SUM(amount) FROM orders GROUP BY 1 ORDER BY 1"),
    "count-distinct": Case("orders", "SELECT COUNT(DISTINCT amount), COUNT(DISTINCT status) FROM orders"),
    "distinct-prefix": Case("orders", "SELECT COUNT(*) FROM (SELECT DISTINCT customer FROM orders) AS found"),
    "distinct-few": Case("events", "SELECT DISTINCT source FROM events ORDER BY 1"),
    "group-concat": Case(
        "orders", "SELECT GROUP_CONCAT(id ORDER BY id) FROM orders GROUP BY customer ORDER BY customer"
    ),
    "window": Case(
        "orders",
        "SELECT SUM(place), MAX(total) FROM (SELECT RANK() OVER w AS place, SUM(amount) OVER w AS total FROM orders "
        "WINDOW w AS (PARTITION BY status ORDER BY amount)) AS ranked",
    ),
    "except": Case("orders", "SELECT COUNT(*) FROM (SELECT id FROM orders EXCEPT SELECT customer FROM orders) AS rest"),
    # Joins and subqueries.
    "join": Case(
        BOTH, "SELECT region, SUM(amount) FROM orders JOIN customers c ON c.id = customer GROUP BY 1 ORDER BY 1"
    ),
    "in-subquery-for-few": Case(
        BOTH, "SELECT id, id IN (SELECT id FROM orders) FROM customers WHERE id < 20 ORDER BY id"
    ),
    "join-and-list": Case(
        BOTH,
        lambda n: "SELECT COUNT(*) FROM customers c STRAIGHT_JOIN orders o ON o.id = c.id + 1 "
        f"WHERE o.id IN ({listed('{0}', some_keys(n))})",
    ),
    "range-join": Case(
        BOTH, "SELECT COUNT(*) FROM customers c JOIN orders o ON o.id BETWEEN c.id * 10 AND c.id * 10 + 2"
    ),
    "key-and-range-join": Case(
        "customers events",
        "SELECT COUNT(*) FROM customers c JOIN events ON source = region AND at BETWEEN c.id * 10 AND c.id * 10 + 99 "
        "WHERE c.id < 2000",
    ),
    "join-and-later-list": Case(
        "customers events",
        lambda n: "SELECT COUNT(*) FROM customers c STRAIGHT_JOIN events ON source = c.id "
        f"WHERE at IN ({listed('{0}', some_keys(n))})",
    ),
    "or-join": Case(BOTH, "SELECT COUNT(*) FROM customers c JOIN orders o ON o.id = c.id OR o.customer = c.id"),
    "null-safe-join": Case(BOTH, "SELECT COUNT(*) FROM customers c JOIN orders o ON o.customer <=> c.id"),
    "top-ten-joined": Case(
        BOTH, "SELECT name FROM orders o LEFT JOIN customers c ON c.id = customer ORDER BY amount, o.id LIMIT 10"
    ),
    "not-exists": Case(BOTH, f"SELECT COUNT(*) FROM customers WHERE NOT EXISTS (SELECT 1 {THEIRS} AND amount < 50)"),
    "exists-under-or": Case(BOTH, f"SELECT COUNT(*) FROM customers WHERE region = 1 OR EXISTS (SELECT 1 {THEIRS})"),
    "exists-of-many": Case("customers events", f"SELECT COUNT(*) FROM customers WHERE EXISTS (SELECT 1 {FROM_THEM})"),
    "exists-of-many-for-each": Case("customers events", f"SELECT SUM(EXISTS (SELECT 1 {FROM_THEM})) FROM customers"),
    "count-for-each": Case(BOTH, f"SELECT id, (SELECT COUNT(*) {THEIRS}) FROM customers ORDER BY id"),
    "latest-for-each": Case(
        BOTH, f"SELECT id, (SELECT id {THEIRS} ORDER BY id DESC LIMIT 1) FROM customers ORDER BY id"
    ),
    "name-for-each": Case(BOTH, "SELECT MAX((SELECT name FROM customers WHERE id = customer)) FROM orders"),
    "above-average": Case(
        "orders",
        "SELECT COUNT(*) FROM orders o WHERE id < {n} DIV 20 "
        "AND amount > (SELECT AVG(amount) FROM orders WHERE customer = o.customer)",
    ),
    "recursive": Case(
        "orders",
        "WITH RECURSIVE chain AS (SELECT id FROM orders WHERE id < 100 UNION ALL "
        "SELECT orders.id FROM chain JOIN orders ON orders.id = chain.id + {n} DIV 100) SELECT COUNT(*) FROM chain",
    ),
    # Shapes of table.
    "wide-insert": filling("wide"),
    "wide-scan": Case("wide", "SELECT * FROM wide ORDER BY id"),
    "wide-point": many("wide", "SELECT * FROM wide WHERE id = {i}"),
    "wide-update": Case("wide", "UPDATE scratch SET n50 = n50 + 1; SELECT SUM(n50) FROM scratch", copy_of("wide")),
    "blob-insert": filling("blobs"),
    "blob-scan": Case("blobs", "SELECT * FROM blobs ORDER BY id"),
    "blob-skip": Case("blobs", "SELECT SUM(id) FROM blobs;" * 10),
    "string-key-insert": filling("named"),
    "string-key-point": many("named", "SELECT email FROM named WHERE name = CONCAT('NAME ', MD5({i}))"),
    "string-key-join": Case("named", "SELECT COUNT(*) FROM named a JOIN named b USING (name) WHERE a.email < '4'"),
    "string-sort": Case("named", "SELECT name FROM named ORDER BY REVERSE(name)"),
    "ten-indexes-insert": filling("indexed"),
    "ten-indexes-point": many("indexed", "SELECT id FROM indexed WHERE k3 = {key} AND k7 > 5 ORDER BY id"),
    "ten-indexes-update": Case("indexed", "UPDATE scratch SET k1 = k1 + 1, k2 = k2 + 1", copy_of("indexed")),
    "partitions-insert": filling("parted"),
    "partitions-point": many("parted", "SELECT * FROM parted WHERE id = {key} DIV 5"),
    "partitions-index": many("parted", "SELECT COUNT(note) FROM parted WHERE k = {key} DIV 5", 200),
    "partitions-ordered": many("parted", "SELECT id FROM parted WHERE id > {key} DIV 5 ORDER BY id LIMIT 10", 200),
    "partitions-scan": Case("parted", "SELECT COUNT(*), MAX(note) FROM parted"),
    # Large changes.
    "insert-select": filling("orders", "id < {n} DIV 5"),
    "load-data": Case(
        "orders",
        lambda n: "".join(
            f"{i}\t{i * 7919 % n}\tnew\t1.50\t2021-02-03 04:05:06\ta note of {i}\n" for i in range(n // 5)
        ),
        NO_ORDERS,
        "mariadb {login} --local-infile -e \"LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE scratch\"",
    ),
    "large-transaction": Case("orders", lambda n: f"BEGIN; {multirow_inserts(n)} COMMIT", NO_ORDERS),
    "long-transaction": Case("orders", in_one_transaction(f"INSERT INTO scratch VALUES {ROW}", 0.1), NO_ORDERS),
    "long-transaction-updates": changing(in_one_transaction("UPDATE scratch SET amount = 1 WHERE id = {i} * 4", 0.05)),
    "update-all": changing("UPDATE scratch SET amount = amount + 1", rows="TRUE"),
    "update-indexed": changing("UPDATE scratch SET customer = customer + 1 WHERE id % 4 = 0", "SUM(customer)"),
    "update-join": changing("UPDATE scratch JOIN customers c ON c.id = customer SET amount = 0 WHERE region < 10"),
    "delete-half": changing("DELETE FROM scratch WHERE id % 2 = 0"),
    "delete-in-batches": changing(lambda n: "DELETE FROM scratch ORDER BY id LIMIT 500;" * (n // 5000) + "DO 0"),
    "rollback": changing("BEGIN; DELETE FROM scratch WHERE id % 4 = 0; ROLLBACK"),
    # The schema.
    "create-and-drop": many("", "CREATE TABLE brief (id INT PRIMARY KEY, a INT, KEY (a)); DROP TABLE brief", 20),
    "add-index": changing("ALTER TABLE scratch ADD INDEX (amount)"),
    "change-type": changing("ALTER TABLE scratch MODIFY amount DECIMAL(16, 4) NOT NULL"),
    "truncate": changing("TRUNCATE scratch"),
    "all-columns": Case(
        sql=f"SELECT COUNT(DISTINCT data_type) FROM information_schema.columns WHERE {HERE};" * 10, before=CATALOG
    ),
    "columns-of-one": many(
        "",
        f"SELECT column_name FROM information_schema.columns WHERE {HERE} AND table_name = 't{{i}}' ORDER BY 1",
        100,
        CATALOG,
    ),
    "show-columns": Case(
        sql=listed("SHOW FULL COLUMNS FROM t{0}", range(100), ";"), before=CATALOG, compares_output=False
    ),
    "restore": Case(
        "orders", lambda n: f"LOCK TABLES scratch WRITE; {multirow_inserts(n // 5)} UNLOCK TABLES", NO_ORDERS
    ),
    "dump": Case("orders", command="mariadb-dump {login} --single-transaction orders", compares_output=False),
}
