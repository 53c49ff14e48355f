from collections import Counter

from differential.compare_queries import differences, open_setups


def test_indexes_splits_and_pushdown_change_no_result(cluster):
    outcomes = Counter()
    with open_setups(cluster.sql_ports[0], mysql_port=None, seed=1) as setups:
        assert list(differences(setups, 1, 300, outcomes)) == []
    assert outcomes["rows"] > 100
