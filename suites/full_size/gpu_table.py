"""Runs parity and then prints the GPU table of docs/performance.md. It needs no package, and 8 GB of disk.

usage: ci/gpu_table [ENGINE FLAG...]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from serving import Json, Server
from serving_speed import decode_rate

DEPTH = 32768
STREAMS = (4, 16, 64)
BATCHES = "2,4,8,16,32,64"
Q4_KV = ("-ctk", "q4_0", "-ctv", "q4_0")
MAX_TILE_CONFIGS = {"matrix": 7, "dot": 5, "portable": 6}  # That the tuner chooses among for one matmul.


@dataclass
class Lab:
    program: Path
    folder: Path
    flags: list[str]

    def run(self, *arguments: object) -> Json:
        """A failed check has a result too; any other failure ends the script."""
        done = subprocess.run([self.program, *map(str, arguments), "-q", "--json"], stdout=subprocess.PIPE, check=False)
        if done.returncode not in (0, 1):
            sys.exit(done.returncode)
        return dict(json.loads(done.stdout))

    def tiers(self) -> list[str]:
        card = self.run("bench", "-p", 1, "-n", 0, "-r", 1, *self.flags)["conditions"]["gpu.name"]
        return list(next(gpu["kernels"] for gpu in self.run("devices")["gpus"] if gpu["name"] == card))

    def synth(self, *flags: str) -> Path:
        model = self.folder / "model.gguf"
        model.unlink(missing_ok=True)
        self.run("synth", model, *flags)
        return model

    def require_parity(self, name: str, model: Path, *flags: object) -> None:
        run = self.run("parity", "-m", model, "--tokens", 4, "--budget", 1, *self.flags, *flags)
        for check in run["checks"]:
            print(f"{name}: {check['name']} {check['verdict']}: {check['reason']}", file=sys.stderr, flush=True)
        if run["verdict"] != "pass":
            sys.exit(f"{name}: parity failed, and a wrong engine has no speed")

    def bench(self, name: str, model: Path, *flags: object) -> None:
        run = self.run("bench", "-m", model, "-r", 3, *self.flags, *flags)
        checks = {check["name"].removeprefix("bench."): check for check in run["checks"]}
        for test, check in checks.items():
            if test.startswith(("pp", "tg")):
                share = checks["bandwidth"]["reason"].split(" uses ")[-1] if test.startswith("tg") else ""
                row(f"{name}, {test}", f"{mean_rate(check):,.0f}", share, run["conditions"]["gpu.name"])

    def verify(self, name: str, model: Path, *flags: object) -> None:
        run = self.run("bench", "-m", model, "-p", 0, "-n", 32, "-r", 3, "--verify", "4,8", *self.flags, *flags)
        checks = {check["name"]: check for check in run["checks"]}
        for tokens in (4, 8):
            steps = tokens * mean_rate(checks["bench.tg32"]) / mean_rate(checks[f"bench.verify{tokens}"])
            row(f"{name}, verifying {tokens} tokens", f"{steps:.2f} plain steps", "", run["conditions"]["gpu.name"])

    def serve(self, model: Path, cache: Path) -> Server:
        flags = ["-m", model, "-np", max(STREAMS), *self.flags]
        state = "warm" if cache.exists() else "empty"
        start = time.monotonic()
        server = Server(self.program, self.folder, flags, {**os.environ, "XDG_CACHE_HOME": str(cache)})
        row(f"Ready to serve, {state} kernel cache", f"{time.monotonic() - start:.1f} s", "", card_of(server))
        return server


def mean_rate(check: Json) -> float:
    return float(statistics.mean(sample["value"] for sample in check["samples"]))


def card_of(server: Server) -> str:
    return str(server.json("/props")["conditions"]["gpu.name"])


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def check_every_shape(lab: Lab) -> None:
    """The server's own tuning run, or the next one, may choose any of them."""
    tiers = lab.tiers()
    for kind in ("q1_0", "pq2_0"):
        model = lab.synth("--shape", "tiny", "--type", kind)
        for tier in tiers:
            for shape in range(MAX_TILE_CONFIGS[tier]):
                flags = ("--gpu-kernels", tier, "--gpu-tuning", shape, "--batches", "8,32,64")
                lab.require_parity(f"tiny {kind}, {tier} shape {shape}", model, *flags)


def serving_rows(lab: Lab, model: Path) -> None:
    lab.serve(model, lab.folder / "cache").stop()
    server = lab.serve(model, lab.folder / "cache")
    try:
        for streams in STREAMS:
            rate = statistics.median(decode_rate(server, 256, streams) for _ in range(3))
            row(f"Q1_0, {streams} streams through the server", f"{rate:,.0f}", "", card_of(server))
        for name, fields in (("the default sampler", {}), ("top_k=0", {"top_k": 0})):
            rate = statistics.median(decode_rate(server, 64, 1, **fields) for _ in range(3))
            row(f"Q1_0, one stream with {name}", f"{rate:,.0f}", "", card_of(server))
    finally:
        server.stop()


def main(lab: Lab) -> None:
    check_every_shape(lab)
    model = lab.synth("--shape", "27b")
    lab.require_parity("Q1_0", model, "--batches", BATCHES, "-d", DEPTH)
    lab.require_parity("Q1_0, q4_0 KV", model, "-d", DEPTH, *Q4_KV)
    row("Measure", "Figure", "Share", "Card")
    row(*["---"] * 4)
    lab.bench("Q1_0", model)
    lab.verify("Q1_0", model)
    lab.bench("Q1_0", model, "-d", DEPTH)
    lab.bench("Q1_0, q4_0 KV", model, "-d", DEPTH, *Q4_KV)
    serving_rows(lab, model)
    lab.require_parity("Portable", model, "--batches", 4, "--gpu-kernels", "portable")
    lab.bench("Q1_0, portable", model, "--gpu-kernels", "portable")
    lab.verify("Q1_0, portable", model, "--gpu-kernels", "portable")
    for name, flags in (("Ternary", ("--shape", "27b", "--type", "pq2_0")), ("Bonsai 2", ("--shape", "2-27b"))):
        model = lab.synth(*flags)
        lab.require_parity(name, model, "--batches", "4,8")
        lab.bench(name, model)
        lab.verify(name, model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Lab(Path(sys.argv[1]).resolve(), Path(temporary), ["--backend", "vulkan", *sys.argv[2:]]))
