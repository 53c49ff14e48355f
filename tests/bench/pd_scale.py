"""Time a real pd's timestamps alone, and while it schedules 200 modelled stores with 200,000 regions."""

from __future__ import annotations

import argparse
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.cluster import PROGRAMS, ROOT, Node, cpu_seconds, port_block, resident_bytes
from sim.seeds import BUILD_FOLDER, build

FIRST_REPORTS_SECONDS = 3


def time_timestamps(load: Path, pd: Node, label: str, seconds: int) -> None:
    cpu_before = cpu_seconds(pd.pid)
    done = subprocess.run([load, "timestamps", pd.addr, str(seconds)], stdout=subprocess.PIPE, check=True)
    times = sorted(int(line) / 1000 for line in done.stdout.split()[1:])  # the first also finds the leader
    median, p99, p999 = (times[int(len(times) * share)] for share in (0.5, 0.99, 0.999))
    print(
        f"{label}: median {median:.2f} ms, p99 {p99:.2f} ms, p99.9 {p999:.2f} ms, worst {times[-1]:.1f} ms;"
        f" pd takes {(cpu_seconds(pd.pid) - cpu_before) / seconds:.0%} of a core"
        f" and {resident_bytes(pd.pid) / 2**20:.0f} MiB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="for each measurement (default 20)")
    seconds = parser.parse_args().seconds
    load = build(ROOT, BUILD_FOLDER, "tests/pd_load")
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as folder, port_block() as port:
        address, http, nobody = (f"127.0.0.1:{port + offset}" for offset in range(3))
        argv = [str(PROGRAMS / "shoal-pd"), "--data", f"{folder}/pd", "--listen", address, "--http", http]
        pd = Node("pd", "pd", 0, [*argv, "--repair-after=2"], address, Path(folder, "pd.log"))
        pd.log.touch()
        pd.start()
        try:
            time_timestamps(load, pd, "alone", seconds)
            with subprocess.Popen([load, "stores", address, str(FIRST_REPORTS_SECONDS + seconds), nobody]) as stores:
                time_timestamps(load, pd, "while all regions first report", FIRST_REPORTS_SECONDS)
                time_timestamps(load, pd, "while it repairs one store and fills 20", seconds)
            assert stores.returncode == 0
        finally:
            pd.kill(signal.SIGTERM)


if __name__ == "__main__":
    main()
