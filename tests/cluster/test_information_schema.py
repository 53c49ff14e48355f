"""What the golden scripts cannot show of information_schema."""

import pytest


@pytest.mark.parametrize(
    "condition",
    [
        "table_schema = DATABASE() AND table_name = 'wanted'",
        "(table_schema, table_name) IN ((DATABASE(), 'wanted'), (DATABASE(), 'absent'))",
        "(table_schema = DATABASE() AND table_name LIKE 'want%' AND column_name = 'a') OR table_schema = 'absent'",
    ],
)
def test_a_condition_on_names_spares_the_rows_of_other_tables(connect, condition):
    client = connect()
    client.execute("CREATE TABLE wanted (a INT, b INT)")
    client.execute("CREATE TABLE other (a INT, b INT, c INT)")
    steps = client.records(f"EXPLAIN ANALYZE SELECT * FROM information_schema.columns WHERE {condition}")
    assert [int(step["actRows"]) for step in steps if "MemTableScan" in step["id"]] == [2]


def test_a_table_is_listed_at_once_on_another_sqlnode(connect):
    maker, reader = connect(0), connect(1)
    reader.execute(
        "PREPARE counting FROM 'SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()'"
    )
    for count in range(1, 4):
        maker.execute(f"CREATE TABLE t{count} (a INT)")
        assert reader.value("EXECUTE counting") == count
