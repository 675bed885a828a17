"""Checks that the 27B in Q1_0 fits in an 8 GB Jetson's free memory, and prints the figures of docs/performance.md.

usage: PYTHONPATH=suites python3 suites/full_size/memory_peaks.py PROGRAM MODEL serve|check|unified [FLAG...]

`serve` and `check` run on the CPU, and `unified` on lavapipe. Start each under the cap, as with
`systemd-run --user --scope -p MemoryMax=4800000000 -p MemorySwapMax=0`.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

from serving import Server

CAP = 4_800_000_000
CONTEXT = 4096
ONE_SLOT = ["-np", "1", "-c", str(CONTEXT)]
DRIVER = 150e6  # A part of the CPU's scratch in the plan, which is resident already.
UNITS = {"kB": 1e3, "MB": 1e6, "GB": 1e9, "B": 1}


def peak_of(server: Server) -> int:
    return 1024 * int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])


def planned(log: str, column: int = -1, sides: str = "[cg]pu") -> float:
    """The plan's total, or another of its columns."""
    rows = re.findall(rf"  {sides} +(\d.*)$", log, re.MULTILINE)
    if not rows:
        sys.exit(f"there is no plan in this log:\n{log}")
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
            body = {"prompt": prompt, "max_tokens": 12, "ignore_eos": True, "stream_options": {"include_usage": True}}
            usage = server.events("/v1/completions", body)[-2]["usage"]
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
    """A software device runs too slowly to fill the context, so it gets one token.

    The memory that this leaves untouched is added from the plan: the KV cache and the CPU's scratch buffers.
    """
    log = folder / "allocations"
    watched = {**os.environ, "LD_LIBRARY_PATH": str(program.parent / "watching_loader"), "ALLOCATION_LOG": str(log)}
    fixed = ["--backend", "vulkan", "--no-self-check"]
    server = Server(program, folder, ["-m", model, *fixed, *ONE_SLOT, *flags], watched)
    try:
        server.json("/v1/completions", {"prompt": [1000], "max_tokens": 1})
        print(f"allocated through Vulkan: {sum(map(int, log.read_text().split())) / 1e9:.2f} GB")
        untouched = planned(server.log, 1) + planned(server.log, 3, "cpu") - DRIVER
        print(f"resident: {peak_of(server) / 1e9:.2f} GB; untouched: {untouched / 1e9:.2f} GB")
        report(" ".join(["unified", *flags]), peak_of(server) + untouched, planned(server.log))
    finally:
        server.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        measure = {"serve": serve, "check": check, "unified": unified}[sys.argv[3]]
        measure(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(temporary), sys.argv[4:])
