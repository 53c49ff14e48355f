"""LOAD DATA LOCAL INFILE."""

import pymysql
import pytest

CSV = "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' IGNORE 1 LINES"
CLEAN = 'id,name,price\n1,Zoë,1.50\n2,"a, ""b""",NULL\n3,"NULL",\\N\n'.encode()
ROWS = [(1, "Zoë", 1.5), (2, 'a, "b"', None), (3, "NULL", None)]


@pytest.fixture
def client(connect):
    client = connect(local_infile=True)
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(8) DEFAULT 'none', price DECIMAL(4, 2))")
    return client


@pytest.fixture
def load(client, tmp_path):
    """Loads the bytes into an empty table, and returns its rows."""

    def run(data, options="", mode=""):
        (tmp_path / "data").write_bytes(data)
        client.execute("DELETE FROM t WHERE id > 0")
        client.execute(f"LOAD DATA LOCAL INFILE '{tmp_path}/data' {mode} INTO TABLE t {options}")
        return client.rows("SELECT * FROM t ORDER BY id")

    return run


def test_a_file_reads_the_same_however_it_was_saved(load):
    for data in [CLEAN, CLEAN[:-1], b"\xef\xbb\xbf" + CLEAN, b"\n" + CLEAN.replace(b"\n", b"\n\n")]:
        for newline in (b"\n", b"\r\n"):
            assert load(data.replace(b"\n", newline), CSV) == ROWS
            assert (
                load(data.replace(b"\n", newline), CSV.replace("IGNORE", "LINES TERMINATED BY '\\r\\n' IGNORE")) == ROWS
            )


def test_a_line_of_blanks_is_skipped_unless_it_could_be_a_row(load):
    assert load(CLEAN.replace(b"\n2,", b"\n \t \n2,") + b"  ", CSV) == ROWS
    assert load(b"  \n", "(name) SET id = 1") == [(1, "  ", None)]


def test_delimiters_and_escapes(load):
    assert load(b"1\ta\\tb\\\nc\\\\\t\\N\n") == [(1, "a\tb\nc\\", None)]
    assert load(b'x\n1,"a\nb",2\n', CSV) == [(1, "a\nb", 2)]
    assert load(b"1|a\\|2|\n", "FIELDS TERMINATED BY '|' ESCAPED BY ''") == [(1, "a\\", 2)]
    marked = "FIELDS TERMINATED BY '::' LINES STARTING BY '>' TERMINATED BY ';;'"
    assert load(b"note;;junk>1::a:b;::2;;", marked) == [(1, "a:b;", 2)]
    assert load(b"1\t\xe9\t2\n", "CHARACTER SET latin1") == [(1, "é", 2)]


def test_columns_variables_and_set(load):
    assert load(b"250\t1\tx\n", "(@cents, id, @unused) SET price = @cents / 100 + id") == [(1, "none", 3.5)]


@pytest.mark.parametrize(
    "line, number, cause",
    [
        (b"2,far too long,1", 1406, "'name'"),
        (b"2,b,100", 1264, "'price'"),
        (b"2,b,", 1366, "'price'"),
        (b"two,b,1", 1366, "'id'"),
        (b"2,\xff,1", 1366, "'name'"),
        (b"\\N,b,1", 1048, "'id'"),
        (b"2,b", 1261, "'price'"),
        (b"2,b,1,more", 1262, "'price'"),
        (b'2,"b,1', 1261, "not closed"),
    ],
)
def test_a_bad_row_fails_with_its_line_and_loads_nothing(client, load, line, number, cause):
    client.execute("SET sql_mode = ''")
    with pytest.raises(pymysql.MySQLError, match="line 4 ") as failure:
        load(b"header\n1,a,1\n\n" + line + b"\n" + b"9,z,9\n" * 10000, CSV)
    assert failure.value.args[0] == number and cause in failure.value.args[1]
    assert client.rows("SELECT * FROM t") == []


@pytest.mark.parametrize(
    "data, cause", [(CLEAN.decode().encode("utf-16"), "UTF-16"), (CLEAN.replace(b"\n", b"\r"), "CR")]
)
def test_a_file_that_would_be_misread_is_refused_with_the_cause(load, data, cause):
    with pytest.raises(pymysql.MySQLError, match=cause):
        load(data, CSV)


def test_duplicates_fail_unless_a_mode_is_chosen(load):
    data = b"1\ta\t1\n1\tb\t2\n"
    with pytest.raises(pymysql.IntegrityError, match="Duplicate entry '1'"):
        load(data)
    assert load(data, mode="REPLACE") == [(1, "b", 2)]
    assert load(data + b"2\tfar too long\n", mode="IGNORE") == [(1, "a", 1), (2, "far too ", None)]


def test_a_file_of_many_packets_in_a_transaction(client, load):
    client.execute("BEGIN")
    data = b"header\r\n" + b"".join(b'%d,"%d\\"",1\r\n' % (n, n) for n in range(1, 3001))
    assert load(data, CSV) == [(n, f'{n}"', 1) for n in range(1, 3001)]
    client.execute("ROLLBACK")
    assert client.rows("SELECT * FROM t") == []


def test_the_client_must_allow_it(client, connect):
    assert connect().error("LOAD DATA LOCAL INFILE 'data' INTO TABLE t") == 3948
    assert client.error("LOAD DATA LOCAL INFILE 'data' INTO TABLE absent") == 1146
