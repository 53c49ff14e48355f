"""Run a TPC-C-style mix on Shoal and its rivals in turns, and then check its consistency conditions."""

from __future__ import annotations

import sys
from pathlib import Path

from bench.contest import parser_for, race
from bench.report import print_heading
from bench.rivals import running_servers
from harness.cluster import Client
from harness.sysbench import Sysbench

DATABASE = "tpcc"
SCRIPT = str(Path(__file__).with_suffix(".lua"))

# The two queries of a condition must give the same rows.
CONDITIONS = {
    "a warehouse's takings are those of its districts": (
        "SELECT w_id, w_ytd FROM warehouse",
        "SELECT d_w_id, SUM(d_ytd) FROM district GROUP BY 1",
    ),
    "a district's takings are those of its history": (
        "SELECT d_w_id, d_id, d_ytd FROM district",
        "SELECT h_w_id, h_d_id, SUM(h_amount) FROM history GROUP BY 1, 2",
    ),
    "a district's orders are numbered up to its counter, without gaps": (
        "SELECT d_w_id, d_id, d_next_o_id - 1, d_next_o_id - 1 FROM district",
        "SELECT o_w_id, o_d_id, MAX(o_id), COUNT(*) FROM orders GROUP BY 1, 2",
    ),
    "the new orders are a district's latest, without gaps": (
        "SELECT no_w_id, no_d_id, MIN(no_o_id) + COUNT(*) FROM new_order GROUP BY 1, 2",
        "SELECT d_w_id, d_id, d_next_o_id FROM district "
        "WHERE (d_w_id, d_id) IN (SELECT no_w_id, no_d_id FROM new_order)",
    ),
    "the new orders are those with no carrier": (
        "SELECT no_w_id, no_d_id, no_o_id FROM new_order",
        "SELECT o_w_id, o_d_id, o_id FROM orders WHERE o_carrier_id IS NULL",
    ),
    "an order has all its lines, and they are delivered with it": (
        "SELECT o_w_id, o_d_id, o_id, o_ol_cnt, IF(o_carrier_id IS NULL, 0, o_ol_cnt) FROM orders",
        "SELECT ol_w_id, ol_d_id, ol_o_id, COUNT(*), COUNT(ol_delivery_d) FROM order_line GROUP BY 1, 2, 3",
    ),
    "a customer's payments are those of the history": (
        "SELECT c_w_id, c_d_id, c_id, c_ytd_payment, c_payment_cnt FROM customer",
        "SELECT h_c_w_id, h_c_d_id, h_c_id, SUM(h_amount), COUNT(*) FROM history GROUP BY 1, 2, 3",
    ),
    "a customer owes what was delivered, less what was paid": (
        "SELECT c_w_id, c_d_id, c_id, c_balance + c_ytd_payment FROM customer",
        "SELECT o_w_id, o_d_id, o_c_id, SUM(IF(ol_delivery_d IS NULL, 0, ol_amount)) FROM orders "
        "JOIN order_line ON ol_w_id = o_w_id AND ol_d_id = o_d_id AND ol_o_id = o_id GROUP BY 1, 2, 3",
    ),
    "what left the stock is what was ordered since the load": (
        "SELECT s_w_id, s_i_id, s_ytd, s_order_cnt FROM stock WHERE s_order_cnt > 0",
        "SELECT ol_supply_w_id, ol_i_id, SUM(ol_quantity), COUNT(*) FROM order_line "
        "WHERE ol_o_id > (SELECT MAX(c_id) FROM customer) GROUP BY 1, 2",
    ),
}


def load(port: int, database: str, size: list[str]) -> None:
    sysbench = Sysbench(port, database)
    sysbench.command(SCRIPT, "create", *size)
    sysbench.command(SCRIPT, "load", *size, "--threads=4")
    with Client(port, database, read_timeout=1800) as client:
        client.rows("ANALYZE TABLE " + ", ".join(name for name, in client.rows("SHOW TABLES")))


def broken_conditions(client: Client) -> list[str]:
    return [name for name, (one, other) in CONDITIONS.items() if sorted(client.rows(one)) != sorted(client.rows(other))]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--warehouses", type=int, default=8, help="about 500,000 rows each")
    parser.add_argument("--shrink", type=int, default=1, help="divides the rows of a warehouse, by up to 1,000")
    arguments = parser.parse_args()
    size = [f"--warehouses={arguments.warehouses}", f"--shrink={arguments.shrink}"]

    with running_servers(arguments.rivals, DATABASE) as (_, servers):
        for server in servers:
            load(server.port, DATABASE, size)
        print_heading([server.name for server in servers])
        race("TPC-C-style", servers, DATABASE, [SCRIPT, *size], arguments)
        for server in servers:
            with Client(server.port, DATABASE, read_timeout=1800) as client:
                if broken := broken_conditions(client):
                    sys.exit(f"on {server.name} it is not true that " + "; nor that ".join(broken))
    print(f"\nAll {len(CONDITIONS)} consistency conditions hold.")


if __name__ == "__main__":
    main()
