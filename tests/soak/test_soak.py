"""The soak notices growth, and only growth."""

import os
import re
import subprocess
from pathlib import Path

from harness.cluster import PROGRAMS
from soak.growth import MEMORY

SAWTOOTH = [100 + second % 40 for second in range(1200)]


def test_buffers_and_warming_up_are_no_growth():
    assert not MEMORY.has_grown(SAWTOOTH)
    assert not MEMORY.has_grown([min(second / 3, mib) for second, mib in enumerate(SAWTOOTH)])


def test_a_slow_leak_shows_through_buffers():
    assert MEMORY.has_grown([mib + second / 60 for second, mib in enumerate(SAWTOOTH)])


def test_short_run_with_a_leak():
    """Under ASan every node grows at first, so this shows no more than that the load runs and the leak is named."""
    command = [Path(__file__).with_name("run"), "--seconds=10", "--connections=50", "--leak"]
    done = subprocess.run(command, env={**os.environ, "SHOAL_PROGRAMS": str(PROGRAMS)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert re.search(r"sqlnode1: .* MiB.*GROWS", done.stdout), done.stdout
