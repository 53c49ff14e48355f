"""Each checker yields what is wrong with a history. A history ends with a read of everything, after healing."""

from __future__ import annotations

import bisect
import graphlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from chaos.history import Operation, Outcome, steps_of

POSSIBLE = (Outcome.OK, Outcome.UNKNOWN)
# Shutdown, lock wait, deadlock, a changed schema, no pd, a busy store, no region, a collected snapshot, a conflict.
ERRORS_OF_FAULTS = frozenset({1053, 1205, 1213, 1412, 8028, 9001, 9003, 9005, 9006, 9007})


def check_errors(history: list[Operation], allowed: frozenset[int]) -> Iterator[str]:
    """A refusal can be the only sign of a bug: an id that is given twice shows as a duplicate key."""
    for op in history:
        if op.outcome == Outcome.FAILED and int(op.error.split()[0]) not in allowed:
            yield f"at {op.start:.3f} s came an error that no fault explains: {op.error}"


def check_bank(history: list[Operation], account_count: int, total: int) -> Iterator[str]:
    """Steps: ("balances", [balance, ...])."""
    for op, balances in steps_of(history, "balances", *Outcome):
        if len(balances) != account_count or sum(balances) != total or min(balances) < 0:
            yield f"at {op.start:.3f} s the balances were {balances}"


def check_inserts(history: list[Operation]) -> Iterator[str]:
    """Steps: ("insert", token), ("got", id, token), ("rows", [(id, token), ...])."""
    acknowledged = [(id, token) for _, id, token in steps_of(history, "got", Outcome.OK)]
    possible = {token for _, token in steps_of(history, "insert", *POSSIBLE)}
    _, rows = steps_of(history, "rows", Outcome.OK)[-1]
    yield from (f"id {id} was given twice" for id, n in Counter(id for id, _ in acknowledged).items() if n > 1)
    yield from (f"token {token} was stored twice" for token, n in Counter(token for _, token in rows).items() if n > 1)
    yield from (f"the acknowledged row {row} is lost" for row in set(acknowledged).difference(rows))
    yield from (f"the row {row} is there, though its insert failed" for row in rows if row[1] not in possible)


def check_register(history: list[Operation]) -> Iterator[str]:
    """Linearizability of one register, whose value is (version, token) and starts at (0, 0).

    Steps: ("read", version, token); ("swap", version, token), which writes that value if the version is one lower;
    then ("swapped", version, token) or ("missed", version, token). The versions give the only order possible, so it
    is enough to hold that order against the clock.
    """
    missed = steps_of(history, "missed", Outcome.OK)
    void = {token for _, _, token in missed}
    writes = {(v, token): op for op, v, token in steps_of(history, "swap", *POSSIBLE) if token not in void}
    seen = steps_of(history, "read", Outcome.OK) + steps_of(history, "swapped", Outcome.OK)
    seen.sort(key=lambda step: float(step[0].end))
    ends = [op.end for op, _, _ in seen]
    newest_by_then = [0, *itertools.accumulate((version for _, version, _ in seen), max)]

    tokens = {0: 0}
    for op, version, token in seen:
        write = writes.get((version, token))
        if tokens.setdefault(version, token) != token:
            yield f"version {version} had two values"
        elif version > 0 and (write is None or write.start > op.end):
            yield f"at {op.start:.3f} s version {version} showed a value that had not been written"
        if version < (newest := newest_by_then[bisect.bisect_left(ends, op.start)]):
            yield f"at {op.start:.3f} s version {version} showed after version {newest}"
    for op, version, _ in missed:
        winner = writes.get((version, tokens.get(version)))
        if winner is None or winner.start > op.end:
            yield f"at {op.start:.3f} s a swap to version {version} missed, though nothing had written that version"


class Dependencies:
    """Each transaction is two events, its snapshot and its commit. Snapshot isolation with real-time order holds
    exactly if the events can be put in one order, that is, if this graph has no cycle."""

    def __init__(self) -> None:
        self.graph: graphlib.TopologicalSorter[Hashable] = graphlib.TopologicalSorter()

    def before(self, first: str, a: Operation, second: str, b: Operation) -> None:
        if a is not b:
            self.graph.add((second, b.start, id(b)), (first, a.start, id(a)))

    def add_real_time(self, operations: list[Operation]) -> None:
        """Acknowledgements form a chain, which needs one edge for each transaction rather than each pair."""
        acknowledged = sorted((op for op in operations if op.outcome == Outcome.OK), key=lambda op: op.end)
        ends = [op.end for op in acknowledged]
        for earlier, later in itertools.pairwise(acknowledged):
            self.before("answer", earlier, "answer", later)
        for op in operations:
            snapshot, commit, answer = ((event, op.start, id(op)) for event in ("snapshot", "commit", "answer"))
            self.graph.add(commit, snapshot)
            self.graph.add(answer, commit)
            if count := bisect.bisect_left(ends, op.start):
                self.before("answer", acknowledged[count - 1], "snapshot", op)

    def cycles(self) -> Iterator[str]:
        try:
            self.graph.prepare()
        except graphlib.CycleError as error:
            events = [f"{event} of {start:.4f}" for event, start, _ in error.args[1] if event != "answer"]
            yield "a cycle of transactions, by their start times: " + " -> ".join(events)


def check_lists(history: list[Operation]) -> Iterator[str]:
    """Steps: ("append", key, element) with elements that are never used twice, and ("list", key, [element, ...])."""
    writers = {element: op for op, _, element in steps_of(history, "append", *POSSIBLE)}
    reads = steps_of(history, "list", Outcome.OK)
    final: dict[int, list[int]] = defaultdict(list)
    for _, key, elements in reads:
        final[key] = max(final[key], elements, key=len)
    stored = Counter(element for elements in final.values() for element in elements)

    problems = [f"element {element} was appended twice" for element, count in stored.items() if count > 1]
    problems += [f"element {element} is there, though its append failed" for element in stored.keys() - writers.keys()]
    problems += [
        f"list {key} was {seen}, then {final[key]}" for _, key, seen in reads if final[key][: len(seen)] != seen
    ]
    committed = {id(op): op for op in history if op.outcome == Outcome.OK}
    committed |= {id(writers[element]): writers[element] for element in stored if element in writers}
    problems += [f"element {e} is lost" for e, op in writers.items() if id(op) in committed and e not in stored]
    if problems:
        yield from problems
        return

    dependencies = Dependencies()
    dependencies.add_real_time(list(committed.values()))
    for elements in final.values():
        for earlier, later in itertools.pairwise(elements):
            dependencies.before("commit", writers[earlier], "snapshot", writers[later])
    for op, key, seen in reads:
        if seen:
            dependencies.before("commit", writers[seen[-1]], "snapshot", op)
        if len(seen) < len(final[key]):
            dependencies.before("snapshot", op, "commit", writers[final[key][len(seen)]])
    yield from dependencies.cycles()


def check_index(history: list[Operation]) -> Iterator[str]:
    """Steps: ("both ways", rows by the table, rows by an index), read in one snapshot."""
    comparisons = steps_of(history, "both ways", *Outcome)
    if not comparisons:
        yield "the table was never compared with its index"
    for op, by_table, by_index in comparisons:
        if sorted(by_table) != sorted(by_index):
            yield f"at {op.start:.3f} s the table and its index differed in {set(by_table) ^ set(by_index)}"
