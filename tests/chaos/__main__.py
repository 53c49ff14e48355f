"""Run workloads on a real cluster under faults, check their histories, and draw a timeline."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import json
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

import pymysql

from chaos import timeline
from chaos.checkers import check_errors
from chaos.drains import Drains
from chaos.faults import FAULTS
from chaos.history import Operation, Outcome
from chaos.hosts import SQL_PORT, Host, Site, enter_own_namespaces, running_site, try_connect
from chaos.workloads import WORKLOADS, Workload
from harness.cluster import CLIENT_ERRORS, Client, is_running, wait_for
from harness.ctl import run_ctl

KVNODE_COUNT = 4  # one more than a region needs, so that any can be drained
FAULTS_PER_DRAIN_MAX = 20
CLIENTS_PER_SQLNODE = 2
THINK_SECONDS = 0.02
FAULT_SECONDS = (1.0, 5.0)
PROBLEMS_SHOWN = 10


class Trial:
    def __init__(self, site: Site, workloads: list[Workload], seed: int) -> None:
        self.site = site
        self.workloads = workloads
        self.random = Random(seed)
        self.drains = Drains(site.cluster, Random(seed))
        self.origin = time.monotonic()
        self.stopping = threading.Event()
        self.faults: list[timeline.Span] = []

    def now(self) -> float:
        return time.monotonic() - self.origin

    def record(self, workload: Workload, action: Callable[[Operation], None]) -> Outcome:
        op = Operation(self.now())
        try:
            action(op)
            op.outcome = Outcome.OK
        except pymysql.MySQLError as error:
            is_answer = isinstance(error, pymysql.DatabaseError) and error.args[0] not in CLIENT_ERRORS
            op.outcome = Outcome.FAILED if is_answer else Outcome.UNKNOWN
            op.error = " ".join(map(str, error.args))
        op.end = self.now()
        workload.history.append(op)
        return op.outcome

    def run_client(self, workload: Workload, host: Host, random: Random) -> None:
        """After any error it drops its connection, and with it whatever transaction was open."""
        host.enter()
        while not self.stopping.wait(THINK_SECONDS):
            if client := try_connect():
                with client:
                    operate = partial(workload.operate, client, random)
                    while not self.stopping.wait(random.uniform(0, THINK_SECONDS)):
                        if self.record(workload, operate) != Outcome.OK:
                            break

    def await_recovery(self) -> None:
        healed = self.now()
        for node in self.site.cluster.nodes:
            assert is_running(node.pid), f"{node.name} exited by itself: see {node.log}"

        def has_progressed(workload: Workload) -> bool:
            return any(op.outcome == Outcome.OK and op.start > healed for op in workload.history[-100:])

        wait_for(lambda: all(map(has_progressed, self.workloads)), "every workload to go on after healing")

    def inflict(self, kinds: list[str], seconds: float) -> None:
        """Every kind comes once before any comes again."""
        end = self.now() + seconds
        rounds = (self.random.sample(kinds, len(kinds)) for _ in itertools.count())
        for kind in itertools.chain.from_iterable(rounds):
            self.await_recovery()
            time.sleep(self.random.uniform(0, 2))
            if self.now() > end:
                return
            with self.drains.turn(), FAULTS[kind](self.site, self.random) as label:
                start = self.now()
                print(f"{start:7.1f} s  {label}", flush=True)
                time.sleep(self.random.uniform(*FAULT_SECONDS))
            self.faults.append(timeline.Span(start, self.now(), label))

    def run(self, kinds: list[str], seconds: float) -> None:
        hosts = [self.site.hosts[node.name] for node in self.site.cluster.role("sqlnode")]
        hosts[0].enter()
        with wait_for(try_connect, "the cluster to start") as client:
            for workload in self.workloads:
                workload.set_up(client)

        clients = list(itertools.product(self.workloads, hosts * CLIENTS_PER_SQLNODE))
        with ThreadPoolExecutor(len(clients)) as threads:
            running = [threads.submit(self.run_client, *each, Random(self.random.random())) for each in clients]
            try:
                self.inflict(kinds, seconds)
            finally:
                self.stopping.set()
                for future in running:
                    future.result()

        for workload in self.workloads:
            with Client(SQL_PORT) as client:
                outcome = self.record(workload, partial(workload.read_all, client))
            assert outcome == Outcome.OK, f"{workload.name}: {workload.history[-1].error}"

    def compare_replicas(self, folder: Path) -> None:
        def verdicts() -> set[str]:
            done = run_ctl(self.site.cluster, "check", "--tls-dir", folder / "tls", "--format=json")
            found = {replica["verdict"] for replica in json.loads(done.stdout or "[]")}
            assert "damaged" not in found, f"replicas differ: {done.stdout}"
            return found

        wait_for(lambda: verdicts() == {"equal"}, "every replica to give its checksum")

    def save(self, folder: Path) -> None:
        (folder / "timeline.svg").write_text(timeline.draw(self.workloads, self.faults, self.now()))
        for workload in self.workloads:
            with (folder / f"{workload.name}.jsonl").open("w") as file:
                file.writelines(json.dumps(dataclasses.asdict(op)) + "\n" for op in workload.history)


def report(workload: Workload) -> bool:
    outcomes = Counter(op.error.split()[0] if op.error else "ok" for op in workload.history)
    problems = [*workload.check(), *check_errors(workload.history, workload.allowed_errors)]
    print(f"{workload.name}: {len(problems)} problems; outcomes and error numbers: {dict(outcomes.most_common())}")
    for problem in problems[:PROBLEMS_SHOWN]:
        print(f"  {problem}")
    return not problems


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/chaos/run", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="how long faults go on (default 60)")
    parser.add_argument("--seed", type=int, default=Random().randrange(10**6), help="chooses the faults")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--out", type=Path, help="a new folder for data, logs, histories and timeline.svg")
    arguments = parser.parse_args()
    enter_own_namespaces()

    if arguments.out:
        arguments.out.mkdir(parents=True)
    folder = (arguments.out or Path(tempfile.mkdtemp(prefix="shoal-chaos-"))).resolve()
    print(f"seed {arguments.seed}; the timeline will be {folder / 'timeline.svg'}", flush=True)
    workloads = [WORKLOADS[name] for name in arguments.workloads]
    with running_site(folder, KVNODE_COUNT) as site:
        trial = Trial(site, workloads, arguments.seed)
        try:
            trial.run(arguments.faults, arguments.seconds)
            trial.compare_replicas(folder)
        finally:
            trial.save(folder)
    print(f"{trial.drains.emptied_count} stores were drained during {len(trial.faults)} faults")
    have_replicas_moved = trial.drains.emptied_count >= len(trial.faults) // FAULTS_PER_DRAIN_MAX
    return 0 if all([*map(report, workloads), have_replicas_moved]) else 1


if __name__ == "__main__":
    sys.exit(main())
