"""Drivers, ORMs and WordPress. Each program checks its own results, as an account with one database."""

import os
import sys

import pytest

from clients.tools import PROGRAMS, require, require_path, run, slow

pytestmark = slow


@pytest.fixture
def run_client(cluster, connect, database):
    user = database[-32:]
    root = connect()
    root.execute("CREATE USER %s IDENTIFIED BY 'secret'", user)
    root.execute(f"GRANT ALL ON {database}.* TO %s", user)
    login = {"DB_PORT": cluster.sql_ports[1], "DB_USER": user, "DB_PASSWORD": "secret", "DB_NAME": database}
    return lambda *command, **environment: run(*command, **login, **environment)


def test_django(run_client, connect):
    pytest.importorskip("django")
    run_client(sys.executable, PROGRAMS / "django_site.py")
    assert connect().rows("SELECT name FROM auth_group") == [("editors",)]


def test_sqlalchemy(run_client, connect):
    pytest.importorskip("alembic")
    run_client(sys.executable, PROGRAMS / "sqlalchemy_reflection.py")
    assert connect().rows("SELECT title FROM book") == [("Shoals",)]


def test_typeorm(run_client, connect):
    modules = require_path(os.environ.get("NODE_PATH", PROGRAMS / "node_modules"))
    run_client(require("node"), PROGRAMS / "typeorm_synchronize.js", NODE_PATH=modules)
    assert connect().rows("SELECT title FROM book") == [("Shoals",)]


@pytest.mark.parametrize("on_server", ["false", "true"])
def test_jdbc(run_client, connect, on_server):
    driver = require_path("/usr/share/java/mariadb-java-client.jar")
    run_client(require("java"), "-cp", driver, PROGRAMS / "Jdbc.java", on_server)
    assert connect().value("SELECT COUNT(*) FROM book") == 3


def test_go(run_client, connect):
    require_path("/usr/share/gocode/src/github.com/go-sql-driver/mysql")
    run_client(require("go"), "run", PROGRAMS / "driver.go", GO111MODULE="off", GOPATH="/usr/share/gocode")
    assert connect().rows("SELECT title FROM book") == [("Shoals",)]


@pytest.mark.parametrize("prepares", ["emulated", "native"])
def test_pdo(run_client, connect, prepares):
    run_client(require("php"), PROGRAMS / "pdo.php", prepares)
    assert connect().rows("SELECT title FROM book") == [("Shoals",)]


def test_wordpress(run_client, connect):
    run_client(require("php"), PROGRAMS / "wordpress.php", require_path("/usr/share/wordpress"))
    assert connect().value("SELECT post_status FROM wp_posts WHERE post_title = 'Shoals'") == "publish"
