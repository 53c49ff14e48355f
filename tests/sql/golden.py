#!/usr/bin/python3
"""Run golden scripts against a running Shoal, or take their expectations from a running MySQL."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import golden  # noqa: E402


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--port", type=int, action="append", help="a sqlnode's port; give it twice for two sqlnodes")
    target.add_argument("--rewrite-from", type=int, metavar="PORT", help="MySQL's port")
    parser.add_argument("scripts", nargs="+", type=Path)
    arguments = parser.parse_args()
    differences = []
    for script in arguments.scripts:
        if arguments.rewrite_from:
            golden.rewrite(script, arguments.rewrite_from)
        else:
            differences += golden.differences(script, arguments.port)
    print(*differences, sep="\n\n")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
