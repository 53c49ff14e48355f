"""The servers that Shoal is timed against: Galera, Group Replication, one MariaDB and one MySQL. All sync commits."""

from __future__ import annotations

import contextlib
import getpass
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pymysql

from harness.cluster import Client, Cluster, cpu_seconds, port_block, running_cluster, wait_for
from harness.syncs import slower_syncs

GALERA_NODES = 3
GROUP_NODES = 3
SERVER = "/usr/sbin/mariadbd"


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    pids: list[int]

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.pids))


def mariadb_settings(folder: Path, port: int, user: str) -> dict[str, object]:
    return {
        "user": user,
        "datadir": folder / "data",
        "tmpdir": folder,
        "socket": "sql.sock",
        "bind_address": "127.0.0.1",
        "port": port,
        "server_id": port,
        "max_connections": 2000,
        "max_prepared_stmt_count": 1000000,
        "performance_schema": "OFF",
        "character_set_server": "utf8mb4",
        "collation_server": "utf8mb4_bin",
        "innodb_buffer_pool_size": "2G",
        "innodb_log_file_size": "1G",
        "innodb_flush_method": "O_DIRECT",
        "innodb_flush_log_at_trx_commit": 1,
        "innodb_io_capacity": 2000,
    }


def galera_settings(first_port: int, node: int) -> dict[str, object]:
    def address(purpose: int, of_node: int = node) -> str:
        return f"127.0.0.1:{first_port + purpose * GALERA_NODES + of_node}"

    provider_options = f"gmcast.listen_addr=tcp://{address(1)};ist.recv_addr={address(2)};ist.recv_bind={address(2)}"
    return {
        "skip_ssl": 1,  # a node that has a certificate fails to join
        "binlog_format": "ROW",
        "innodb_autoinc_lock_mode": 2,
        "wsrep_on": "ON",
        "wsrep_provider": "/usr/lib/galera/libgalera_smm.so",
        "wsrep_cluster_address": "gcomm://" + ",".join(address(1, other) for other in range(GALERA_NODES)),
        "wsrep_node_address": address(1),
        "wsrep_provider_options": f'"{provider_options};gcs.fc_limit=256"',
        "wsrep_sst_method": "rsync",
        "wsrep_sst_receive_address": address(3),
        "wsrep_slave_threads": 8,
        # Otherwise two ids in three would be missing from sysbench's tables.
        "wsrep_auto_increment_control": "OFF",
    }


def tls_settings(path: Path, user: str) -> dict[str, object]:
    """Makes a certificate. Like Shoal, a lone MariaDB offers TLS to the clients that ask for it."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    subprocess.run([*command, "-subj", "/CN=bench", "-keyout", path, "-out", path], check=True, capture_output=True)
    shutil.chown(path, user)
    return {"ssl_cert": path, "ssl_key": path}


def create_data(folder: Path) -> None:
    command = ["mariadb-install-db", f"--defaults-file={folder}/my.cnf", "--rpm", "--skip-test-db"]
    subprocess.run([*command, "--auth-root-authentication-method=normal"], check=True, capture_output=True)
    # A long-running server's redo log has all its blocks, which makes syncs faster.
    log = folder / "data/ib_logfile0"
    subprocess.run(["dd", f"if={log}", f"of={log}", "bs=8M", "conv=notrunc,fsync"], check=True, capture_output=True)


def is_ready(process: subprocess.Popen[bytes], port: int, is_galera: bool) -> bool:
    if process.poll() is not None:
        raise RuntimeError(f"the server on port {port} exited")
    try:
        with Client(port, None) as client:
            return not is_galera or client.rows("SHOW STATUS LIKE 'wsrep_local_state_comment'")[0][1] == "Synced"
    except pymysql.MySQLError:
        return False


@contextlib.contextmanager
def running_mysqld(folder: Path, port: int, *flags: str) -> Iterator[int]:
    """Yields its pid."""
    if "SHOAL_MYSQL_BIN" not in os.environ:
        raise SystemExit("set SHOAL_MYSQL_BIN to the folder of MySQL 8.4's mysqld")
    server = Path(os.environ["SHOAL_MYSQL_BIN"], "mysqld")
    command = [str(server), "--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder}"]
    subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
    command += ["--bind-address=127.0.0.1", f"--port={port}", "--socket=sql.sock", "--loose-mysqlx=OFF"]
    with subprocess.Popen([*command, "--log-error=log", *flags], stdin=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: is_ready(process, port, False), "mysql", 120)
            yield process.pid
        finally:
            process.kill()


@contextlib.contextmanager
def running_mysql(folder: Path) -> Iterator[Server]:
    """With its default settings, and so with a certificate that it makes itself."""
    with port_block() as port, running_mysqld(folder, port) as pid:
        yield Server("mysql", port, [pid])


def group_settings(name: uuid.UUID, ports: Sequence[int], port: int) -> dict[str, object]:
    group = {
        "group_name": name,
        "communication_stack": "MYSQL",
        "local_address": f"127.0.0.1:{port}",
        "group_seeds": ",".join(f"127.0.0.1:{seed}" for seed in ports),
        "start_on_boot": "OFF",
        "ssl_mode": "DISABLED",
        "recovery_use_ssl": "OFF",
        "paxos_single_leader": "ON",
    }
    return {f"loose_group_replication_{key}": value for key, value in group.items()} | {
        "plugin_load_add": "group_replication.so",
        "server_id": port,
        "report_host": "127.0.0.1",
        "gtid_mode": "ON",
        "enforce_gtid_consistency": "ON",
        "replica_parallel_workers": 16,
        "max_connections": 2000,
        "max_prepared_stmt_count": 1000000,
        "innodb_buffer_pool_size": "2G",
        "innodb_redo_log_capacity": "1G",
        "innodb_log_writer_threads": "OFF",
        "innodb_adaptive_hash_index": "ON",
        "binlog_row_image": "MINIMAL",
        "character_set_server": "utf8mb4",
        "collation_server": "utf8mb4_bin",
    }


def join_group(port: int, is_first: bool) -> None:
    state = "SELECT member_state FROM performance_schema.replication_group_members WHERE member_id = @@server_uuid"
    with Client(port, None) as client:
        client.execute("CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' FOR CHANNEL 'group_replication_recovery'")
        client.execute(f"SET GLOBAL group_replication_bootstrap_group = {int(is_first)}")
        client.execute("START GROUP_REPLICATION")
        wait_for(lambda: bool(client.value(state) == "ONLINE"), f"the member on port {port}", 120)


@contextlib.contextmanager
def running_group(folder: Path) -> Iterator[Server]:
    folder.mkdir()
    name = uuid.uuid4()
    with port_block() as first_port, contextlib.ExitStack() as processes:
        ports = range(first_port, first_port + GROUP_NODES)
        pids = []
        for port in ports:
            flags = [f"--{key}={value}" for key, value in group_settings(name, ports, port).items()]
            pids.append(processes.enter_context(running_mysqld(folder / str(port), port, *flags)))
            join_group(port, port == first_port)
        yield Server("group-replication", first_port, pids)


@contextlib.contextmanager
def running_rival(name: str, folder: Path) -> Iterator[Server]:
    """`name` is galera or mariadb. Every user must be able to reach `folder`."""
    is_galera = name == "galera"
    # Galera copies its data with an rsync daemon, which will not run as root.
    user = "mysql" if os.geteuid() == 0 else getpass.getuser()
    with port_block() as first_port, contextlib.ExitStack() as processes:
        pids = []
        for node in range(GALERA_NODES if is_galera else 1):
            home = folder / f"node{node}"
            (home / "data").mkdir(parents=True)
            for path in home, home / "data":
                shutil.chown(path, user)
            settings = mariadb_settings(home, first_port + node, user)
            settings |= galera_settings(first_port, node) if is_galera else tls_settings(home / "tls.pem", user)
            (home / "my.cnf").write_text("[mysqld]\n" + "".join(f"{key}={value}\n" for key, value in settings.items()))
            if node == 0:
                create_data(home)
            command = [SERVER, f"--defaults-file={home}/my.cnf"]
            command += ["--wsrep-new-cluster"] if is_galera and node == 0 else []
            with (home / "log").open("wb") as log:
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=home)
            processes.enter_context(process)
            processes.callback(process.kill)
            wait_for(lambda: is_ready(process, first_port + node, is_galera), f"{name} node {node}", 120)
            pids.append(process.pid)
        yield Server(name, first_port, pids)


@contextlib.contextmanager
def running_servers(
    rivals: Sequence[str], database: str, sync_delay_us: int = 0
) -> Iterator[tuple[Cluster, list[Server]]]:
    """Shoal and then its rivals, in a temporary folder, each with an empty database."""
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o755)
        if sync_delay_us:
            stack.enter_context(slower_syncs(sync_delay_us, folder))
        shoal = stack.enter_context(running_cluster(folder / "shoal"))
        servers = [Server("shoal", shoal.port, [node.pid for node in shoal.nodes])]
        for rival in rivals:
            start = {"mysql": running_mysql, "group-replication": running_group}.get(rival)
            servers.append(
                stack.enter_context(start(folder / rival) if start else running_rival(rival, folder / rival))
            )
        for server in servers:
            with Client(server.port, None) as client:
                client.execute(f"CREATE DATABASE {database}")
        yield shoal, servers
