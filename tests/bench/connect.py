"""Connect, log in with a password, run one statement and leave, on Shoal and on MySQL 8.4 in turns.

SHOAL_MYSQL_BIN names the folder of mysqld."""

from __future__ import annotations

import argparse
import os
import subprocess
import time

from bench.report import print_figures, print_heading
from bench.rivals import Server, running_servers
from harness.cluster import Client

DATABASE = "visited"
PASSWORD = "secret"
# Or the client spends most of its time on reading the system's certificates, for each connection.
NO_AUTHORITIES = {**os.environ, "SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": os.devnull}


def visit(server: Server, tls_flag: str, clients: int, connections: int) -> tuple[float, float]:
    """Return the connections a second, and the servers' CPU microseconds for each."""
    login = ["-h127.0.0.1", f"-P{server.port}", "-uvisitor", f"-p{PASSWORD}", tls_flag]
    work = [f"--create-schema={DATABASE}", "--no-drop", "--query=DO 1", "--detach=1"]
    size = [f"--concurrency={clients}", f"--number-of-queries={connections}"]
    command = ["mariadb-slap", "--no-defaults", *login, *work, *size]
    with Client(server.port, None) as observer:

        def connection_count() -> int:
            return int(observer.rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0][1])

        count, cpu, start = connection_count(), server.cpu_seconds(), time.monotonic()
        result = subprocess.run(command, env=NO_AUTHORITIES, capture_output=True, text=True)
        seconds, cpu, count = time.monotonic() - start, server.cpu_seconds() - cpu, connection_count() - count
    # It exits with 0 after most errors.
    if result.returncode != 0 or result.stderr or count < connections // clients * clients:
        raise RuntimeError(f"{server.name} took {count} of {connections} connections: {result.stderr}")
    return count / seconds, 1e6 * cpu / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--connections", type=int, default=2000, help="in each run; a quarter as many with TLS")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each kind on each server")
    arguments = parser.parse_args()
    with running_servers(["mysql"], DATABASE) as (_, servers):
        for server in servers:
            with Client(server.port, None) as root:
                root.execute("CREATE USER visitor IDENTIFIED BY %s", PASSWORD)
                root.execute(f"GRANT SELECT ON {DATABASE}.* TO visitor")
            visit(server, "--ssl", 1, 10)  # an account's first login is the slow one
        print_heading([server.name for server in servers])
        for kind, flag, share in [("plain", "--skip-ssl", 1), ("TLS", "--ssl", 4)]:
            for clients in 1, 16:
                count = arguments.connections // share
                rounds = [[visit(server, flag, clients, count) for server in servers] for _ in range(arguments.rounds)]
                name = f"{kind}, {clients} at a time"
                print_figures(f"{name}, connections/s", [[rate for rate, _ in runs] for runs in rounds])
                print_figures(f"{name}, server CPU us each", [[cpu for _, cpu in runs] for runs in rounds])


if __name__ == "__main__":
    main()
