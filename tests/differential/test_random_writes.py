from collections import Counter

from differential.compare_writes import differences, open_setups


def test_indexes_and_pushdown_change_no_write(cluster):
    results = Counter()
    with open_setups(cluster.sql_ports[0], mysql_port=None, seed=1) as setups:
        assert list(differences(setups, 1, 200, results)) == []
    assert results["changed"] > 50
