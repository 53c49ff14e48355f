"""A wholesaler's orders, in the shape and proportions of TPC-H. The same size always gives the same rows."""

from __future__ import annotations

import datetime
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

Row = tuple[object, ...]

TABLES = {
    "region": "r_regionkey INT PRIMARY KEY, r_name CHAR(25) NOT NULL",
    "nation": "n_nationkey INT PRIMARY KEY, n_name CHAR(25) NOT NULL, n_regionkey INT NOT NULL, KEY (n_regionkey)",
    "supplier": """s_suppkey INT PRIMARY KEY, s_name CHAR(25) NOT NULL, s_address VARCHAR(40) NOT NULL,
        s_nationkey INT NOT NULL, s_phone CHAR(15) NOT NULL, s_acctbal DECIMAL(15, 2) NOT NULL,
        s_comment VARCHAR(101) NOT NULL, KEY (s_nationkey)""",
    "customer": """c_custkey INT PRIMARY KEY, c_name VARCHAR(25) NOT NULL, c_address VARCHAR(40) NOT NULL,
        c_nationkey INT NOT NULL, c_phone CHAR(15) NOT NULL, c_acctbal DECIMAL(15, 2) NOT NULL,
        c_mktsegment CHAR(10) NOT NULL, c_comment VARCHAR(117) NOT NULL, KEY (c_nationkey)""",
    "part": """p_partkey INT PRIMARY KEY, p_name VARCHAR(55) NOT NULL, p_mfgr CHAR(25) NOT NULL,
        p_brand CHAR(10) NOT NULL, p_type VARCHAR(25) NOT NULL, p_size INT NOT NULL, p_container CHAR(10) NOT NULL,
        p_retailprice DECIMAL(15, 2) NOT NULL, p_comment VARCHAR(23) NOT NULL""",
    "partsupp": """ps_partkey INT NOT NULL, ps_suppkey INT NOT NULL, ps_availqty INT NOT NULL,
        ps_supplycost DECIMAL(15, 2) NOT NULL, ps_comment VARCHAR(199) NOT NULL,
        PRIMARY KEY (ps_partkey, ps_suppkey), KEY (ps_suppkey)""",
    "orders": """o_orderkey INT PRIMARY KEY, o_custkey INT NOT NULL, o_orderstatus CHAR(1) NOT NULL,
        o_totalprice DECIMAL(15, 2) NOT NULL, o_orderdate DATE NOT NULL, o_orderpriority CHAR(15) NOT NULL,
        o_clerk CHAR(15) NOT NULL, o_shippriority INT NOT NULL, o_comment VARCHAR(79) NOT NULL, KEY (o_custkey)""",
    "lineitem": """l_orderkey INT NOT NULL, l_linenumber INT NOT NULL, l_partkey INT NOT NULL, l_suppkey INT NOT NULL,
        l_quantity DECIMAL(15, 2) NOT NULL, l_extendedprice DECIMAL(15, 2) NOT NULL,
        l_discount DECIMAL(15, 2) NOT NULL, l_tax DECIMAL(15, 2) NOT NULL, l_returnflag CHAR(1) NOT NULL,
        l_linestatus CHAR(1) NOT NULL, l_shipdate DATE NOT NULL, l_commitdate DATE NOT NULL,
        l_receiptdate DATE NOT NULL, l_shipinstruct CHAR(25) NOT NULL, l_shipmode CHAR(10) NOT NULL,
        l_comment VARCHAR(44) NOT NULL,
        PRIMARY KEY (l_orderkey, l_linenumber), KEY (l_partkey, l_suppkey), KEY (l_suppkey)""",
}

REGIONS = {
    "AFRICA": "GHANA KENYA MALI SENEGAL TUNISIA",
    "AMERICA": "BRAZIL CANADA CHILE MEXICO PERU",
    "ASIA": "INDIA JAPAN KOREA NEPAL VIETNAM",
    "EUROPE": "FRANCE GREECE NORWAY POLAND SPAIN",
    "OCEANIA": "AUSTRALIA FIJI PALAU SAMOA TONGA",
}
NATIONS = [(name, region) for region, names in enumerate(REGIONS.values()) for name in names.split()]
SEGMENTS = ["CATERING", "FARMING", "MARINE", "RETAIL", "TEXTILE"]
PRIORITIES = ["1-NOW", "2-SOON", "3-USUAL", "4-UNSTATED", "5-LATER"]
MODES = ["AIR", "BARGE", "COURIER", "POST", "RAIL", "SEA", "VAN"]
INSTRUCTIONS = ["BY HAND", "CASH ON ARRIVAL", "LEAVE AT DOOR", "NONE"]
COLOURS = [
    shade + hue
    for shade in ["", "dark", "pale", "deep", "dull", "warm"]
    for hue in "amber black blue brown cream gold green grey lilac olive pink red teal white".split()
]
TYPE_WORDS = [
    ["BASIC", "BULK", "FINE", "HEAVY", "LIGHT", "SALE"],
    ["CAST", "COATED", "FORGED", "MILLED", "ROLLED"],
    ["BRASS", "IRON", "LEAD", "STEEL", "ZINC"],
]
CONTAINER_WORDS = [["XS", "S", "M", "L", "XL"], ["BAG", "BOX", "CAN", "CRATE", "DRUM", "JAR", "SACK", "TUBE"]]
WORDS = """account agreed balance before boxes carefully checked deposit early final freight held invoice late
    notes packed pallets pending quickly regular requests returned sealed special stock twice urgent""".split()
FIRST_DAY = datetime.date(1992, 1, 1)
ORDER_DAYS = 2406
TODAY = datetime.date(1995, 6, 17)
SUPPLIERS_PER_PART = 4


def money(cents: int) -> str:
    return f"{cents / 100:.2f}"


def part_cents(part: int) -> int:
    return 90000 + part * 37 % 20001 + 100 * (part % 1000)


@dataclass
class Generator:
    lineitems: int

    def __post_init__(self) -> None:
        self.random = random.Random(self.lineitems)
        self.suppliers = max(self.lineitems // 600, SUPPLIERS_PER_PART)
        self.customers = max(self.lineitems // 40, 3)
        self.parts = max(self.lineitems // 30, 1)

    def text(self, length_max: int) -> str:
        length = self.random.randint(length_max // 4, length_max)
        return " ".join(self.random.choices(WORDS, k=length // 5))[:length].rstrip()

    def contact(self) -> Row:
        """An address, a nation, a phone number and a balance."""
        nation = self.random.randrange(len(NATIONS))
        phone = f"{10 + nation}-{self.random.randint(100, 999)}-{self.random.randint(1000000, 9999999)}"
        return self.text(40), nation, phone, money(self.random.randint(-99999, 999999))

    def supplier_of(self, part: int, choice: int) -> int:
        return (part + part // self.suppliers + choice * (self.suppliers // SUPPLIERS_PER_PART)) % self.suppliers + 1

    def part(self, key: int) -> Row:
        pick = self.random
        maker = pick.randint(1, 5)
        kind, container = (" ".join(map(pick.choice, words)) for words in (TYPE_WORDS, CONTAINER_WORDS))
        name = " ".join(pick.sample(COLOURS, 5))
        brand = f"Brand {maker}{pick.randint(1, 5)}"
        return key, name, f"Maker {maker}", brand, kind, pick.randint(1, 50), container, money(part_cents(key)), "new"

    def order(self, key: int, line_count: int) -> Iterator[tuple[str, Row]]:
        pick = self.random
        day = FIRST_DAY + datetime.timedelta(pick.randrange(ORDER_DAYS))
        total, states = 0, set()
        for number in range(1, line_count + 1):
            part, quantity = pick.randint(1, self.parts), pick.randint(1, 50)
            shipped, promised = (day + datetime.timedelta(pick.randint(*days)) for days in [(1, 121), (30, 90)])
            received = shipped + datetime.timedelta(pick.randint(1, 30))
            state = "O" if shipped > TODAY else "F"
            cents = quantity * part_cents(part)
            total += cents
            states.add(state)
            yield "lineitem", (
                *(key, number, part, self.supplier_of(part, pick.randrange(SUPPLIERS_PER_PART)), quantity),
                *(money(cents), money(pick.randint(0, 10)), money(pick.randint(0, 8))),
                *("N" if received > TODAY else pick.choice("RA"), state, shipped, promised, received),
                *(pick.choice(INSTRUCTIONS), pick.choice(MODES), self.text(44)),
            )
        # A third of the customers never order.
        customer = 3 * pick.randrange(self.customers // 3) + pick.randint(1, 2)
        status = states.pop() if len(states) == 1 else "P"
        clerk = f"Clerk {pick.randrange(1000):09}"
        yield "orders", (key, customer, status, money(total), day, pick.choice(PRIORITIES), clerk, 0, self.text(79))

    def rows(self) -> Iterator[tuple[str, Row]]:
        """Each with the name of its table."""
        pick = self.random
        yield from (("region", row) for row in enumerate(REGIONS))
        yield from (("nation", (key, *nation)) for key, nation in enumerate(NATIONS))
        for key in range(1, self.suppliers + 1):
            comment = "buyer sent complaints" if key % 97 == 0 else self.text(101)
            yield "supplier", (key, f"Supplier {key:09}", *self.contact(), comment)
        for key in range(1, self.customers + 1):
            yield "customer", (key, f"Customer {key:09}", *self.contact(), pick.choice(SEGMENTS), self.text(117))
        for key in range(1, self.parts + 1):
            yield "part", self.part(key)
            for choice in range(SUPPLIERS_PER_PART):
                stock = pick.randint(1, 9999), money(pick.randint(100, 100000)), self.text(199)
                yield "partsupp", (key, self.supplier_of(key, choice), *stock)
        left = self.lineitems
        for key in itertools.takewhile(lambda _: left > 0, itertools.count(1)):
            line_count = min(pick.randint(1, 7), left)
            left -= line_count
            yield from self.order(key, line_count)
