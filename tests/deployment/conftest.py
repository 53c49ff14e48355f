import os
import subprocess
import sys
from pathlib import Path

import pytest

from deployment.machines import Network
from harness.cluster import PROGRAMS, ROOT

NAMESPACES = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
IS_INSIDE = "SHOAL_TEST_NAMESPACES" in os.environ


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """The .deb in SHOAL_PACKAGE, or else one of the programs under test."""
    if "SHOAL_PACKAGE" in os.environ:
        return Path(os.environ["SHOAL_PACKAGE"]).resolve()
    folder = tmp_path_factory.mktemp("package")
    settings = {
        "SHOAL_PROGRAMS": str(PROGRAMS),
        "DEB_BUILD_OPTIONS": "noautodbgsym",
        "DPKG_DEB_COMPRESSOR_TYPE": "none",
        "DEBFULLNAME": "",
        "DEBEMAIL": "",
    }
    subprocess.run([ROOT / "deploy/debian/build", folder], env=os.environ | settings, check=True)
    return next(folder.glob("shoal_*.deb"))


@pytest.fixture
def network(package, tmp_path):
    """A test that asks for this runs in a pytest of its own, in namespaces that reach no other network."""
    if IS_INSIDE:
        return Network(tmp_path / "machines")
    probe = "mount -t tmpfs t . && cd $PWD && mkdir a b c && mount -t overlay o -o lowerdir=/,upperdir=a,workdir=b c"
    if os.geteuid() != 0 or subprocess.run([*NAMESPACES, "sh", "-c", probe], cwd=tmp_path).returncode != 0:
        pytest.skip("needs root, namespaces and overlay mounts")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if IS_INSIDE or "network" not in pyfuncitem.fixturenames:
        return None
    fixtures = pyfuncitem.funcargs
    settings = {
        "SHOAL_TEST_NAMESPACES": "1",
        "SHOAL_PACKAGE": str(fixtures["package"]),
        "SHOAL_PROGRAMS": str(PROGRAMS),
    }
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={fixtures['tmp_path']}/inside", pyfuncitem.nodeid]
    if subprocess.run([*NAMESPACES, *command], env=os.environ | settings, cwd=ROOT).returncode != 0:
        pytest.fail("it failed in its namespaces; see the output", pytrace=False)
    return True
