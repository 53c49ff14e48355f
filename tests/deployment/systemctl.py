#!/usr/bin/python3
"""Stands in for systemctl on a test's machine. It starts an installed unit's own command, and waits for READY=1.

Of a unit's confinement it applies the user, the read-only file system, and the filters on system calls.
"""

from __future__ import annotations

import configparser
import contextlib
import ctypes
import errno
import mmap
import os
import pwd
import select
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import seccomp

CLONE_NEWNS = 0x20000
FOLDERS = {"StateDirectory": "/var/lib", "LogsDirectory": "/var/log"}
JOURNAL = Path("/var/log/units")


def read_service(unit: str) -> Mapping[str, str]:
    template, at, instance = unit.partition("@")
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read_string(Path(f"/lib/systemd/system/{template}{at}.service").read_text().replace("%i", instance))
    return parser["Service"]


def system_calls(group: str) -> Iterator[str]:
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter"], text=True)
    groups = {words[0]: words[1:] for part in listing.split("\n\n") if (words := uncommented(part))}
    pending = [group]
    while pending:
        name = pending.pop()
        pending += groups.get(name, [])
        if name not in groups:
            yield name


def uncommented(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip() and "#" not in line]


def filter_system_calls(service: Mapping[str, str]) -> None:
    refuse = seccomp.ERRNO(getattr(errno, service["SystemCallErrorNumber"]))
    allowed, denied = seccomp.SyscallFilter(refuse), seccomp.SyscallFilter(seccomp.ALLOW)
    for name in system_calls(service["SystemCallFilter"]):
        with contextlib.suppress(RuntimeError):  # of another architecture
            allowed.add_rule(seccomp.ALLOW, name)
    families = {getattr(socket, name) for name in service["RestrictAddressFamilies"].split()}
    for family in set(socket.AddressFamily) - families:
        denied.add_rule(refuse, "socket", seccomp.Arg(0, seccomp.EQ, family))
    if service["MemoryDenyWriteExecute"] == "yes":
        for name, bits in ("mmap", mmap.PROT_WRITE | mmap.PROT_EXEC), ("mprotect", mmap.PROT_EXEC):
            denied.add_rule(refuse, name, seccomp.Arg(2, seccomp.MASKED_EQ, bits, bits))
    denied.load()
    allowed.load()


def confine(service: Mapping[str, str]) -> None:
    user = pwd.getpwnam(service["User"])
    assert service["ProtectSystem"] == "strict" and ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    for key, parent in FOLDERS.items():
        if key in service:
            folder = f"{parent}/{service[key]}"
            subprocess.run(["install", "-d", "-o", user.pw_name, "-m", service[f"{key}Mode"], folder], check=True)
            subprocess.run(["mount", "--bind", folder, folder], check=True)
    subprocess.run(["mount", "-o", "remount,bind,ro", "/"], check=True)
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    os.umask(int(service["UMask"], 8))
    filter_system_calls(service)


def start(unit: str) -> None:
    service = read_service(unit)
    log_path = JOURNAL / f"{unit}.log"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, log_path.open("ab") as log:
        manager.bind(f"\0{unit}")
        process = subprocess.Popen(
            shlex.split(service["ExecStart"]),
            env={"NOTIFY_SOCKET": f"@{unit}", "ASAN_OPTIONS": "detect_leaks=0"},  # that would need ptrace()
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=lambda: confine(service),
        )
        Path(f"/run/{unit}.pid").write_text(str(process.pid))
        ready, _, _ = select.select([manager.fileno(), os.pidfd_open(process.pid)], [], [])
        if manager.fileno() not in ready or manager.recv(999) != b"READY=1":
            sys.exit(f"{unit} did not start:\n{log_path.read_text()}")


def stop(unit: str) -> None:
    with contextlib.suppress(ProcessLookupError):
        process = os.pidfd_open(int(Path(f"/run/{unit}.pid").read_text()))
        signal.pidfd_send_signal(process, signal.SIGTERM)
        select.select([process], [], [])


def main(verb: str, *words: str) -> None:
    units = [word for word in words if word != "--now"]
    if verb in ("enable", "disable"):
        subprocess.run(["/bin/systemctl", "--root=/", "--quiet", verb, *units], check=True)
        if "--now" not in words:
            return
    JOURNAL.mkdir(exist_ok=True)
    for step in {"enable": [start], "start": [start], "disable": [stop], "stop": [stop], "restart": [stop, start]}[
        verb
    ]:
        for unit in units:
            step(unit)


if __name__ == "__main__":
    main(*sys.argv[1:])
