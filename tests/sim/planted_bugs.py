"""Plant each of some bugs in a copy of the source, and show that the random cluster simulation catches it."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from sim.seeds import ROOT, build, first_failure

PROGRAM = "tests/sim/cluster_random_sim"


@dataclass
class Bug:
    path: str
    right: str  # occurs once in the file
    wrong: str


BUGS = {
    "acknowledge-before-sync": Bug(
        "common/raft/replica.c",
        "durable < last && wal_is_synced(wal, entries_at(&group->log, durable + 1)->span.frame)",
        "durable < last && wal != NULL",
    ),
    "read-after-the-lease-ends": Bug(
        "common/raft/lease.c",
        "now_ms < follower->echo_ms + lease_ms",
        "now_ms < follower->echo_ms + 100 * lease_ms",
    ),
    "no-epoch-check-for-reads": Bug(
        "kvnode/service/command.c",
        "    if (command->header->range_epoch < epoch ||\n        (leader != NULL &&",
        "    if ((command->type->may_write && command->header->range_epoch < epoch) ||\n"
        "        (leader != NULL && command->type->may_write &&",
    ),
    "no-rollback-record": Bug(
        "kvnode/mvcc/prewrite.c",
        "is_rolled_back ? VERDICT_ROLLED_BACK",
        "false ? VERDICT_ROLLED_BACK",
    ),
    "no-conflict-check": Bug(
        "kvnode/mvcc/records.c",
        "} else if (has_changed) {",
        "} else if (false) {",
    ),
    "id-batch-given-twice": Bug(
        "pd/alloc/counters.c",
        "ledger_put_number(counters->ledger, RECORD_COUNTER, counter_id, counter->last_taken);",
        "ledger_put_number(counters->ledger, RECORD_COUNTER, counter_id,"
        " counter_id == 0 ? counter->last_taken : batch.last_taken);",
    ),
    "horizon-passes-a-snapshot": Bug(
        "pd/cluster/horizon.c",
        "if (!is_unsettled(horizon, released_ts))",
        "if (true)",
    ),
    "commit-below-a-read": Bug(
        "kvnode/mvcc/prewrite.c",
        "MAX(MAX(check->bound_ts, prewrite->floor_ts), mvcc->read_mark)",
        "MAX(check->bound_ts, prewrite->floor_ts)",
    ),
    "stream-commits-unsealed": Bug(
        "sqlnode/txn/commit.c",
        "result < 0 || txn_stream_seal(txn, err) < 0",
        "result < 0",
    ),
    "share-is-not-checked": Bug(
        "kvnode/mvcc/share.c",
        "    if (is_awaited)\n",
        "    newest.ts = mutation->checked_ts;\n    if (is_awaited)\n",
    ),
    "writer-passes-a-share": Bug(
        "kvnode/mvcc/records.c",
        "held == NULL && mutation->kind != MUTATION_SHARE",
        "false",
    ),
    "lock-keeps-an-undone-value": Bug(
        "sqlnode/txn/txn.c",
        "entry->has_locked_value &= entry->is_share;",
        "(void)entry;",
    ),
    "checkpoint-without-the-store": Bug(
        "common/raft/checkpoint.c",
        "checkpoint->result = store_checkpoint(host->store, &checkpoint->error);",
        "checkpoint->result = 0;",
    ),
}


def planted(bug: Bug) -> str:
    text = (ROOT / bug.path).read_text()
    if text.count(bug.right) != 1:
        raise LookupError(f"{bug.path} has changed: tests/sim/planted_bugs.py needs one `{bug.right}` in it")
    return text.replace(bug.right, bug.wrong)


def copy_source(copy: Path) -> None:
    """Only what differs, so that a second run builds little."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split("\0"):
        source, target = ROOT / name, copy / name
        if source.is_file() and not (target.exists() and target.read_bytes() == source.read_bytes()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/sim/run planted_bugs", description=__doc__)
    parser.add_argument("--bugs", nargs="+", choices=BUGS, default=list(BUGS))
    parser.add_argument("--count", type=int, default=1000, help="the seeds to try for each (default 1000)")
    arguments = parser.parse_args()

    copy = ROOT / "build-planted"
    copy_source(copy)
    sound = Path(shutil.copy(build(copy, copy / "build", PROGRAM), copy / "sound_sim"))
    caught_count = 0
    for name in arguments.bugs:
        bug = BUGS[name]
        (copy / bug.path).write_text(planted(bug))
        failure = first_failure(build(copy, copy / "build", PROGRAM), range(1, arguments.count + 1))
        shutil.copy(ROOT / bug.path, copy / bug.path)
        if failure is None:
            print(f"{name}: MISSED by {arguments.count} seeds", flush=True)
        elif first_failure(sound, range(failure.seed, failure.seed + 1)):
            print(f"{name}: UNDECIDED, since seed {failure.seed} fails without it too", flush=True)
        else:
            print(f"{name}: caught by seed {failure.seed}: {failure.message}", flush=True)
            caught_count += 1
    print(f"{caught_count} of {len(arguments.bugs)} caught")
    return 0 if caught_count == len(arguments.bugs) else 1


if __name__ == "__main__":
    sys.exit(main())
