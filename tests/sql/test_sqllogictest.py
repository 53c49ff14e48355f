"""SQLite's sqllogictest suite, if a copy of it is beside the checkout."""

import os
import subprocess
import sys

import pytest

from harness.cluster import ROOT

CORPUS = ROOT.parent / "shared" / "corpus"
# A spread over the families that takes under a minute of CPU under ASan.
SHORT_RUN = ("evidence-", "select", "random-", "index-random-1000-", "index-view-")

pytestmark = pytest.mark.skipif(not (CORPUS / "slt").is_dir(), reason="needs ../shared/corpus")


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", sorted(path.name for path in CORPUS.glob("slt/*.test.xz")))
def test_file(cluster, name):
    if not name.startswith(SHORT_RUN) and not os.environ.get("SHOAL_LONG_TESTS"):
        pytest.skip("needs SHOAL_LONG_TESTS=1")
    command = [sys.executable, "slt.py", f"--port={cluster.sql_ports[0]}", "--skip=mysql-differs.txt", f"slt/{name}"]
    run = subprocess.run(command, cwd=CORPUS, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
