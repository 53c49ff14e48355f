"""Let every client update one row, on Shoal and its rivals in turns, and check that no update is lost."""

from __future__ import annotations

import sys
from pathlib import Path

from bench.contest import parser_for, race
from bench.report import print_heading
from bench.rivals import running_servers
from harness.cluster import Client

DATABASE = "hot"
SCRIPT = str(Path(__file__).with_suffix(".lua"))
FORMS = {"one statement": "--explicit=off", "locking read and write": "--explicit=on"}


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    with running_servers(arguments.rivals, DATABASE) as (_, servers):
        for server in servers:
            with Client(server.port, DATABASE) as client:
                client.execute("CREATE TABLE counter (id INT PRIMARY KEY, n BIGINT NOT NULL)")
                client.execute("INSERT INTO counter VALUES (1, 0)")
        print_heading([server.name for server in servers])
        counts = [race(name, servers, DATABASE, [SCRIPT, option], arguments) for name, option in FORMS.items()]
        for server, commits in zip(servers, map(sum, zip(*counts))):
            with Client(server.port, DATABASE) as client:
                if (counted := client.value("SELECT n FROM counter")) != commits:
                    sys.exit(f"{server.name} counted {counted} of {commits} updates")


if __name__ == "__main__":
    main()
