"""Run one stage of .ci/run within a time budget, leave none of its processes behind, and record what it cost.

usage: run_stage.py SECONDS TABLE COMMAND...

A row with the stage's wall time, CPU time and result is appended to the file TABLE. This script needs Linux.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import FrameType

# These are options of prctl(2).
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = (signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
GRACE_SECONDS = 5


class Stopped(Exception):
    """The budget has run out, or .ci/run no longer needs this stage."""


def ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def stop(number: int, _frame: FrameType | None) -> None:
    ignore_stop_signals()
    raise Stopped("over budget" if number == signal.SIGALRM else "stopped")


def set_process_option(option: int, value: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, ctypes.c_ulong(value)) != 0:
        raise OSError(ctypes.get_errno(), "prctl failed")


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            # The state and the parent's id follow the program's name, which is in parentheses and may hold any bytes.
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    found = [os.getpid()]
    for process in found:
        found += children.get(process, [])
    return found[1:]


def signal_descendants(number: int) -> None:
    for process in descendants():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process, number)


def end_descendants() -> None:
    signal_descendants(signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    # waitpid raises this error once no child is left.
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                if time.monotonic() > deadline:
                    signal_descendants(signal.SIGKILL)
                time.sleep(0.05)


def run(command: list[str], budget_seconds: int) -> str:
    """Returns the stage's result as the table shows it."""
    try:
        for number in STOP_SIGNALS:
            signal.signal(number, stop)
        signal.alarm(budget_seconds)
        stage = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        # Adopted orphans are reaped as they exit, because some tests wait for a process to disappear.
        while (exited := os.wait())[0] != stage.pid:
            pass
        ignore_stop_signals()
        return "passed" if exited[1] == 0 else "FAILED"
    except Stopped as reason:
        return str(reason)
    finally:
        end_descendants()


def minutes(seconds: float) -> str:
    return f"{round(seconds) // 60}:{round(seconds) % 60:02}"


def main(budget_seconds: int, table: Path, command: list[str]) -> int:
    # Orphans of the stage become children of this process, even those in a session of their own. That lets it end them
    # and count their CPU time. The second option stops the stage if .ci/run itself is killed.
    set_process_option(PR_SET_CHILD_SUBREAPER, 1)
    set_process_option(PR_SET_PDEATHSIG, signal.SIGTERM)
    name = " ".join(command)
    print(f"== {name}", flush=True)
    started = time.monotonic()
    result = run(command, budget_seconds)
    wall, times = minutes(time.monotonic() - started), os.times()
    cpu = minutes(times.children_user + times.children_system)
    print(f"== {name}: {result} after {wall}", flush=True)
    with table.open("a") as rows:
        rows.write(f"{wall:>6} {cpu:>6} {minutes(budget_seconds):>6}  {result:<11}  {name}\n")
    return 0 if result == "passed" else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
