import contextlib
import itertools
import re
import subprocess

import pytest

from harness.cluster import running_cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One pd, three kvnodes and two sqlnodes, shared by the tests that leave its processes alone."""
    with running_cluster(tmp_path_factory.mktemp("shared") / "data", "--sql", "2") as shared:
        yield shared


@pytest.fixture
def start_cluster(tmp_path):
    """Starts a cluster of the test's own, given flags for `shoal dev`."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as clusters:
        yield lambda *flags: clusters.enter_context(running_cluster(tmp_path / f"data{next(numbers)}", *flags))


@pytest.fixture
def database(cluster, request):
    """The name of a fresh database on the shared cluster."""
    name = re.sub(r"\W", "_", request.node.name)[-60:].lower()
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE `{name}`")
    yield name
    with cluster.connect() as admin:
        admin.execute(f"DROP DATABASE IF EXISTS `{name}`")


@pytest.fixture
def connect(cluster, database):
    """Opens a connection to that database, through sqlnode 0 or 1."""
    with contextlib.ExitStack() as clients:
        yield lambda sqlnode=0, **options: clients.enter_context(cluster.connect(sqlnode, database, **options))


@pytest.fixture
def isolated():
    """What to put before a command to run it in a network namespace of its own."""
    prefix = ["unshare", "--user", "--map-root-user", "--net"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a network namespace")
    return prefix
