"""Estimate the Arm kernels' inner loops with llvm-mca, which takes every load for a hit in the first-level cache.

usage: arm_estimates.py LLVM_MCA     (after ci/emulate has made build/arm)
"""

import re
import subprocess
import sys
from pathlib import Path

OBJECTS = Path(__file__).resolve().parents[2] / "build/arm/engine/CMakeFiles/shohin_cpu.dir/cpu"
# LLVM schedules the first and third as much older cores, so each has a stand-in with as many vector pipes.
CORES = ["cortex-a78ae", "neoverse-n1", "apple-m1", "neoverse-v2"]
# The tier, a part of the function's name, and the main instruction with the multiply-adds that it does.
KERNELS = {
    "LUT, 1 token": ("neon", "LutKernel, 2ul>", "tbl", 64),
    "LUT, 4 tokens": ("neon", "LutKernel<4ul>::run", "tbl", 64),
    "int8 matmul": ("dotprod", "::multiply", "sdot", 16 / 3),
    "attention, f16": ("neon", "accumulate_tile<unsigned short, 6ul, 4ul>", "fmla", 4),
    "delta rule": ("neon", "scan_band<4ul>", "fmla", 4),
}


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def inner_loops(tier: str, function: str) -> list[list[str]]:
    listing = output_of("aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", f"{OBJECTS}/tier_{tier}.cpp.o")
    code = next(part for part in listing.split("\n\n") if function in part.partition("\n")[0])
    loops = []
    since_branch: list[tuple[int, str]] = []
    for address, instruction in re.findall(r"^ *([0-9a-f]+):\t(.*)$", code, re.MULTILINE):
        branch = re.match(r"(?:b|bl|b\.\w+|cbn?z|tbn?z)\t(?:.*, )?([0-9a-f]+) <", instruction)
        if not branch:
            since_branch.append((int(address, 16), instruction))
            continue
        target = int(branch[1], 16)
        if any(at == target for at, _ in since_branch):
            loops.append([text for at, text in since_branch if at >= target])
        since_branch = []
    return loops


def count(loop: list[str], mnemonic: str) -> int:
    return sum(instruction.startswith(mnemonic) for instruction in loop)


def cycles(llvm_mca: str, core: str, loop: list[str]) -> float:
    report = output_of(llvm_mca, "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1000", given="\n".join(loop))
    return int(report.split("Total Cycles:")[1].split()[0]) / 1000


def main(llvm_mca: str) -> None:
    print("Estimated multiply-adds per cycle:", *CORES, sep=" | ")
    for name, (tier, function, mnemonic, multiply_adds) in KERNELS.items():
        loop = max(inner_loops(tier, function), key=lambda each: count(each, mnemonic))
        work = count(loop, mnemonic) * multiply_adds
        print(name, *(f"{work / cycles(llvm_mca, core, loop):.1f}" for core in CORES), sep=" | ")


if __name__ == "__main__":
    main(sys.argv[1])
