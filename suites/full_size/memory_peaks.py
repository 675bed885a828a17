"""Holds the 27B in Q1_0 against what an 8 GB Jetson has free, and prints the memory figures of docs/performance.md.

usage: PYTHONPATH=suites python3 suites/full_size/memory_peaks.py PROGRAM MODEL serve|check|unified [FLAG...]

`serve` and `check` run on the CPU in a control group, which needs the right to make one. `unified` runs on lavapipe.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from serving import Server

CAP = 4_800_000_000
CONTEXT = 4096
ONE_SLOT = ["-np", "1", "-c", str(CONTEXT)]
UNITS = {"kB": 1e3, "MB": 1e6, "GB": 1e9, "B": 1}


@contextmanager
def capped() -> Iterator[None]:
    """This process and its children, page cache included, with no swap."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in groups:
        home = Path(f"/sys/fs/cgroup/memory{groups['memory']}")
        group, limits = home / f"shohin-{os.getpid()}", {"memory.limit_in_bytes": CAP, "memory.swappiness": 0}
    else:
        home = Path(f"/sys/fs/cgroup{groups['']}")
        group, limits = home / f"shohin-{os.getpid()}", {"memory.max": CAP, "memory.swap.max": 0}
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(os.getpid()))
        if "memory" not in groups:
            (home / "cgroup.subtree_control").write_text("+memory")
        for name, value in limits.items():
            (group / name).write_text(str(value))
        yield
    finally:
        if "memory" not in groups and len(list(home.glob("*/cgroup.procs"))) == 1:
            (home / "cgroup.subtree_control").write_text("-memory")
        (home / "cgroup.procs").write_text(str(os.getpid()))
        group.rmdir()


def peak_of(server: Server) -> int:
    return 1024 * int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


def planned(log: str, column: int = -1) -> float:
    """The plan's total, or another of its columns."""
    rows = re.findall(r"^  [cg]pu +(\d.*)$", log, re.MULTILINE)
    sizes = [re.findall(r"([\d.]+) (\w+)", row)[column] for row in rows]
    return sum(float(number) * UNITS[unit] for number, unit in sizes)


def report(name: str, peak: float, plan: float | None = None) -> None:
    beside = f", planned {plan / 1e9:.2f} GB ({plan / peak - 1:+.1%})" if plan else ""
    print(f"{name}: peak {peak / 1e9:.2f} GB{beside}", flush=True)
    if peak > CAP or (plan and abs(plan / peak - 1) > 0.05):
        sys.exit(f"{name} is over the cap, or more than 5% from its plan")


def serve(program: Path, model: Path, folder: Path, flags: list[str]) -> None:
    server = Server(program, folder, ["-m", model, "--backend", "cpu", *ONE_SLOT, *flags], os.environ)
    try:
        first = list(range(1000, 1000 + CONTEXT - 16))
        for prompt in (first, [*first, 7, 8, 9, 10]):
            usage = server.json("/v1/completions", {"prompt": prompt, "max_tokens": 12, "ignore_eos": True})["usage"]
        if usage["prompt_tokens_details"]["cached_tokens"] < len(first) - 1:
            sys.exit(f"the second prompt missed the cache: {usage}")
        report("serve", peak_of(server), planned(server.log))
    finally:
        server.stop()


def check(program: Path, model: Path, folder: Path, flags: list[str]) -> None:
    command = [str(program), "check", "-q", "-m", str(model), "--backend", "cpu", "--db", f"{folder}/r.db", *flags]
    _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, program, command), 0)
    if status != 0:
        sys.exit(f"check ended with {os.waitstatus_to_exitcode(status)}")
    report("check", 1024 * usage.ru_maxrss)


def unified(program: Path, model: Path, folder: Path, flags: list[str]) -> None:
    """A software device runs too slowly to fill the context, so it gets one token and the rest of its KV is added."""
    log = folder / "allocations"
    watched = {**os.environ, "LD_LIBRARY_PATH": str(program.parent / "watching_loader"), "ALLOCATION_LOG": str(log)}
    fixed = ["--backend", "vulkan", "--no-self-check", "--cache-ram", "170"]
    server = Server(program, folder, ["-m", model, *fixed, *ONE_SLOT, *flags], watched)
    try:
        server.json("/v1/completions", {"prompt": [1000], "max_tokens": 1})
        print(f"allocated through Vulkan: {sum(map(int, log.read_text().split())) / 1e9:.2f} GB")
        report(" ".join(["unified", *flags]), peak_of(server) + planned(server.log, 1), planned(server.log))
    finally:
        server.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        arguments = (Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(temporary), sys.argv[4:])
        if sys.argv[3] == "unified":
            unified(*arguments)
        else:
            with capped():
                {"serve": serve, "check": check}[sys.argv[3]](*arguments)
