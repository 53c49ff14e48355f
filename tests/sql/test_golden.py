from pathlib import Path

import pytest

from harness import golden

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("pushdown", ["ON", "OFF"])
@pytest.mark.parametrize("script", sorted(FOLDER.rglob("*.test")), ids=lambda path: str(path.relative_to(FOLDER)))
def test_script(cluster, script, pushdown):
    differences = golden.differences(script, cluster.sql_ports, f"SET shoal_enable_pushdown = {pushdown}")
    if differences:
        pytest.fail(f"{len(differences)} blocks differ:\n\n" + "\n\n".join(differences[:10]), pytrace=False)
