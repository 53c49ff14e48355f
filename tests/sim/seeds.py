"""Run a range of seeds of a random simulation on several cores, and list those that fail."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD_FOLDER = ROOT / "build-sim"
SEEDS_PER_PROCESS = 100
# Of processor time, so that a busy machine fails nothing. It ends a seed that loops for ever.
PROCESS_SECONDS_MAX = 600
# Without contraction, floating point gives what it does in every other build, so a seed replays in those too.
TUNING = [
    "-Doptimization=3",
    "-Db_lto=true",
    f"-Db_lto_threads={len(os.sched_getaffinity(0))}",
    "-Dc_args=-march=native -ffp-contract=off -DXXH_INLINE_ALL= -Wno-missing-profile",
    "-Dc_link_args=-fuse-ld=gold",  # the default linker crashes on this program with LTO
]
# From this many seeds on, a profile repays the two builds that it takes.
PROFILED_SEEDS_MIN = 5000
TRAINING_SEEDS = range(1, 9)


@dataclass
class Failure:
    seed: int
    message: str


def build(source: Path, folder: Path, target: str, *options: str) -> Path:
    if not (folder / "build.ninja").exists():
        subprocess.run(["meson", "setup", "-Dtests=true", folder, source], stdout=subprocess.DEVNULL, check=True)
    if options:
        subprocess.run(["meson", "configure", *options, folder], stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["ninja", "--quiet", "-C", folder, target], stdout=sys.stderr, check=True)
    return folder / target


def first_failure(program: Path, seeds: range) -> Failure | None:
    environment = {**os.environ, "SEED": str(seeds.start), "SEEDS": str(len(seeds))}
    command = ["prlimit", f"--cpu={PROCESS_SECONDS_MAX}", "--core=0", str(program)]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return None
    *earlier, last_words = re.split(r"^SEED=(\d+)\n", done.stderr, flags=re.MULTILINE)
    if not earlier:
        raise RuntimeError(f"{program} ran no seed: {done.stderr}")
    return Failure(int(earlier[-1]), last_words.strip().partition("\n")[0] or f"exit status {done.returncode}")


def failures(program: Path, seeds: range) -> Iterator[Failure]:
    while seeds and (failure := first_failure(program, seeds)):
        yield failure
        seeds = range(failure.seed + 1, seeds.stop)


def build_tuned(folder: Path, target: str, is_profiled: bool) -> Path:
    if is_profiled:
        for counts in folder.rglob("*.gcda"):
            counts.unlink()
        first_failure(build(ROOT, folder, target, *TUNING, "-Db_pgo=generate"), TRAINING_SEEDS)
    return build(ROOT, folder, target, *TUNING, f"-Db_pgo={'use' if is_profiled else 'off'}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/sim/run", description=__doc__)
    parser.add_argument("--first", type=int, default=1, help="the first seed (default 1)")
    parser.add_argument("--count", type=int, default=1000, help="how many (default 1000)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each core")
    parser.add_argument("--program", choices=["cluster_random", "raft"], default="cluster_random")
    parser.add_argument("--build", type=Path, default=BUILD_FOLDER, help="the build folder (default build-sim)")
    arguments = parser.parse_args()
    if arguments.first < 0 or arguments.count < 1 or arguments.jobs < 1:
        parser.error("--count and --jobs must be positive, and --first not negative")

    target = f"tests/sim/{arguments.program}_sim"
    program = build_tuned(arguments.build.resolve(), target, arguments.count >= PROFILED_SEEDS_MIN)
    seeds = range(arguments.first, arguments.first + arguments.count)
    step = min(SEEDS_PER_PROCESS, -(-len(seeds) // arguments.jobs))
    shares = [seeds[start : start + step] for start in range(0, len(seeds), step)]
    failed: list[int] = []
    start = time.monotonic()
    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        for share, found in zip(shares, pool.map(lambda share: list(failures(program, share)), shares)):
            for failure in found:
                print(f"seed {failure.seed}: {failure.message}", flush=True)
                failed.append(failure.seed)
            print(f"up to seed {share[-1]}: {len(failed)} failed, {time.monotonic() - start:.0f} s", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{len(seeds) - len(failed)} of {len(seeds)} seeds passed")
    if failed:
        print(f"failed: {' '.join(map(str, failed))}\nreplay: SEED={failed[0]} SIM_LOG=1 {program}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
