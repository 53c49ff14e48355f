"""A cluster of real processes on loopback, run by `shoal dev`."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import json
import os
import re
import resource
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pymysql

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("SHOAL_PROGRAMS", ROOT / "build")).resolve()
PORTS_PER_CLUSTER = 100
PORT_BLOCKS = range(10000, 13900, PORTS_PER_CLUSTER)
CLIENT_ERRORS = range(2000, 3000)  # made by the driver, not sent by the server
CRASH_REPORT = re.compile(r"ERROR: \w+Sanitizer|runtime error:|assert failed|unreachable code")

T = TypeVar("T")
Rows = list[tuple[Any, ...]]


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """Return the condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)
    return result


def is_port_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


@contextlib.contextmanager
def port_block() -> Iterator[int]:
    """The first of 100 free ports, which other test runs on this machine leave alone."""
    for first in PORT_BLOCKS:
        with open(Path(tempfile.gettempdir(), f"shoal-test-{os.getuid()}-{first}.lock"), "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if all(map(is_port_free, range(first, first + PORTS_PER_CLUSTER))):
                yield first
                return
    raise RuntimeError("no block of free ports")


def allow_many_connections() -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def is_running(pid: int) -> bool:
    """A process holds its files until its last thread has gone."""
    try:
        threads = list(Path(f"/proc/{pid}/task").iterdir())
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return False
    return state not in "ZX" or len(threads) > 1


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def cpu_seconds(pid: int) -> float:
    """Of all its threads, living or not."""
    clock = ctypes.c_int()
    if number := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(number, os.strerror(number))
    return time.clock_gettime(clock.value)


class Client:
    """One connection as root, in autocommit mode."""

    def __init__(self, port: int, database: str | None = "test", **options: Any) -> None:
        settings: dict[str, Any] = {"host": "127.0.0.1", "user": "root", "autocommit": True, "read_timeout": 120}
        self.connection = pymysql.connect(port=port, database=database, **(settings | options))
        self.cursor = self.connection.cursor()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.connection.open:
            self.connection.close()

    def execute(self, sql: str, *arguments: object) -> int:
        """Return the affected rows."""
        return int(self.cursor.execute(sql, arguments or None))

    def rows(self, sql: str, *arguments: object) -> Rows:
        self.execute(sql, *arguments)
        return list(self.cursor.fetchall())

    def records(self, sql: str, *arguments: object) -> list[dict[str, Any]]:
        rows = self.rows(sql, *arguments)
        names = [column[0] for column in self.cursor.description]
        return [dict(zip(names, row)) for row in rows]

    def value(self, sql: str, *arguments: object) -> Any:
        [[value]] = self.rows(sql, *arguments)
        return value

    def error(self, sql: str, *arguments: object) -> int:
        """Return the number of the error that the statement must give."""
        try:
            self.execute(sql, *arguments)
        except pymysql.MySQLError as error:
            return int(error.args[0])
        raise AssertionError(f"no error from: {sql}")


@dataclass
class Node:
    """An entry of cluster.json."""

    role: str
    name: str
    pid: int
    argv: list[str]
    addr: str
    log: Path
    sql_port: int | None = None
    http: str | None = None
    restarted: subprocess.Popen[bytes] | None = None
    log_start: int = 0  # where its current run begins

    def send(self, number: signal.Signals) -> None:
        if is_running(self.pid):
            os.kill(self.pid, number)

    def await_exit(self) -> None:
        wait_for(lambda: not is_running(self.pid), f"{self.name} to exit")
        if self.restarted:
            self.restarted.wait()
            self.restarted = None

    def kill(self, number: signal.Signals = signal.SIGKILL) -> None:
        # Sent last, this could cancel the SIGSTOP with which LeakSanitizer attaches at exit, and hang the process.
        if number != signal.SIGKILL:
            self.send(signal.SIGCONT)
        self.send(number)
        self.await_exit()

    def start(self) -> None:
        self.log_start = len(self.log.read_text(errors="replace"))
        with self.log.open("ab") as log:
            self.restarted = subprocess.Popen(self.argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/")
        self.pid = self.restarted.pid

    def restart_with(self, *flags: str) -> None:
        self.kill(signal.SIGTERM)
        self.argv = [*self.argv, *flags]
        self.start()
        wait_for(lambda: "has started" in self.last_run(), f"{self.name} to start")

    def last_run(self) -> str:
        """What it has logged since it last started."""
        return self.log.read_text(errors="replace")[self.log_start :]

    def option(self, name: str) -> str:
        return self.argv[self.argv.index(name) + 1]


@dataclass
class Cluster:
    folder: Path
    port: int
    flags: Sequence[str] = ()
    programs: Path = PROGRAMS
    nodes: list[Node] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start `shoal dev`, on a new folder or an old one, and wait until it takes writes."""
        self.folder.mkdir(parents=True, exist_ok=True)
        manifest = self.folder / "cluster.json"
        manifest.unlink(missing_ok=True)
        output = self.folder.with_name(self.folder.name + ".out")
        command = [str(self.programs / "shoal"), "dev", "--dir", str(self.folder), "--port", str(self.port)]
        with output.open("ab") as log:
            process = subprocess.Popen([*command, *self.flags], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.process = process
        wait_for(lambda: manifest.exists() or process.poll() is not None, "cluster.json")
        assert process.poll() is None, output.read_text()
        self.nodes = [
            Node(
                n["role"],
                n["name"],
                n["pid"],
                n["argv"],
                n["addr"],
                self.folder / f"{n['name']}.log",
                n.get("sql_port"),
                n["http"],
            )
            for n in json.loads(manifest.read_text())["nodes"]
        ]

    def stop(self) -> None:
        for node in self.nodes:
            if node.restarted:
                node.kill(signal.SIGTERM)
        if self.process:
            self.process.terminate()
            self.process.wait(60)
            self.process = None

    def check_logs(self) -> None:
        for log in sorted(self.folder.glob("*.log")):
            text = log.read_text(errors="replace")
            if found := CRASH_REPORT.search(text):
                raise AssertionError(f"{log}:\n{text[max(found.start() - 300, 0):][:5000]}")

    def role(self, role: str) -> list[Node]:
        return [node for node in self.nodes if node.role == role]

    def pd_leader(self) -> Node:
        def leads(node: Node) -> bool:
            last_run = node.last_run()
            return is_running(node.pid) and last_run.rfind("became the pd leader") > last_run.rfind("stopped leading")

        def sole_leader() -> Node | None:
            leaders = list(filter(leads, self.role("pd")))
            return leaders[0] if len(leaders) == 1 else None

        return wait_for(sole_leader, "a pd leader")

    @property
    def sql_ports(self) -> list[int]:
        return [node.sql_port for node in self.nodes if node.sql_port]

    def connect(self, sqlnode: int = 0, database: str | None = "test", **options: Any) -> Client:
        return Client(self.sql_ports[sqlnode], database, **options)


@contextlib.contextmanager
def running_cluster(folder: Path, *flags: str, programs: Path = PROGRAMS) -> Iterator[Cluster]:
    """On leaving, fails if any node reported a crash, a leak or undefined behaviour."""
    with port_block() as port:
        cluster = Cluster(folder, port, flags, programs)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
            cluster.check_logs()
