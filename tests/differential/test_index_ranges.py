from differential.compare_expressions import Server, filter_differences
from differential.expressions import Generator


def test_an_index_finds_the_rows_for_which_a_condition_is_true(cluster):
    with Server(cluster.sql_ports[0], seed=1) as shoal:
        assert list(filter_differences(shoal, Generator(seed=1, mixing=0), count=300)) == []
