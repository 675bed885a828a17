"""Prints the table of docs/limits.md: CPU time and peak memory at a usual size and at ten times that. For Linux.

usage: PYTHONPATH=suites python3 suites/full_size/scaling.py PROGRAM [prompts] [tools] [runs]
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from large_inputs import ALPHABETS, many_tools, repeat_first_run, unbroken_text
from mock_server import Mock, paced
from serving import CHAT, Json, Server, user

PROMPT_BYTES = (100_000, 1_000_000)
TOOLS = (30, 300)
RUNS = (10_000, 100_000)
VOCABULARIES = {"Mame": "mame", "248K": "full.gguf"}
SMALL_BENCH = ["--backend", "cpu", "-t", "1", "-p", "8", "-n", "8"]
# It leaves the tools out of the prompt, whose prefill would hide the grammar's time, and shows the XML form of a call.
BARE_TEMPLATE = (
    "{% for m in messages %}{{ m.content }}{% if m.tool_calls %}<tool_call><function=f>{% endif %}{% endfor %}"
)


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


Row = tuple[str, list[Cost]]


class Meter:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder

    def command(self, name: str, *arguments: object, codes: Sequence[int] = (0,)) -> Cost:
        words = [str(self.program), name, "-q", *map(str, arguments)]
        Path("/proc/self/clear_refs").write_text("5")  # A child starts with its parent's peak.
        process = subprocess.Popen(words, cwd=self.folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in codes:
            sys.exit(f"{' '.join(words)} ended with {process.returncode}")
        return Cost(usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss)

    def request(
        self, flags: Sequence[str], path: str, body: Json, status: int = 200, warm_up: Json | None = None
    ) -> Cost:
        """What one request adds to a new server's CPU time and resident memory."""
        fixed = ["--backend", "cpu", "-t", "1", "-np", "1", "-c", "4096", "--no-self-check"]
        server = Server(self.program, self.folder, [*fixed, *flags], os.environ)
        facts = Path(f"/proc/{server.process.pid}")

        def so_far() -> Cost:
            ticks = sum(map(int, (facts / "stat").read_text().rsplit(")", 1)[1].split()[11:13]))
            peak = int((facts / "status").read_text().split("VmHWM:")[1].split()[0])
            return Cost(ticks / os.sysconf("SC_CLK_TCK"), 1024 * peak)

        try:
            if warm_up:
                server.json(path, warm_up)
            (facts / "clear_refs").write_text("5")  # Resets the peak.
            before = so_far()
            with server.open(path, body) as response:
                while response.read(1 << 16):
                    pass
            if response.status != status:
                sys.exit(f"{path} answered {response.status}:\n{server.log}")
            after = so_far()
            return Cost(after.seconds - before.seconds, after.peak_bytes - before.peak_bytes)
        finally:
            server.stop()


def prompts(meter: Meter) -> Iterator[Row]:
    def tokenize(model: str, text: str) -> Cost:
        (meter.folder / "text").write_text(text)
        return meter.command("tokenize", "-m", model, "--file", "text")

    def chat(model: str, text: str) -> Cost:
        """It is rendered and tokenized whole, and then refused as longer than the context."""
        return meter.request(["-m", model], CHAT, {"messages": user(text)}, 400)

    for way in (tokenize, chat):
        for vocabulary, model in VOCABULARIES.items():
            for alphabet in ALPHABETS:
                costs = [way(model, unbroken_text(alphabet, size)) for size in PROMPT_BYTES]
                yield f"{way.__name__}, {vocabulary}: {alphabet}", costs


def tools(meter: Meter) -> Iterator[Row]:
    def body(count: int, strict: bool, **fields: object) -> Json:
        return {"messages": user("Hi"), "tools": many_tools(count, strict), "max_tokens": 1, "seed": 1, **fields}

    yield "tools, rendered", [meter.request([], "/apply-template", body(count, False)) for count in TOOLS]
    (meter.folder / "bare.jinja").write_text(BARE_TEMPLATE)
    ways: dict[str, Callable[[int], Json]] = {
        "not strict": partial(body, strict=False),
        "strict": partial(body, strict=True),
        "required, 32 tokens": partial(body, strict=True, tool_choice="required", max_tokens=32),
    }
    # The first grammar also sorts the vocabulary.
    warm_up = {"messages": user("Hi"), "grammar": 'root ::= "a"', "max_tokens": 1}
    for vocabulary, model in VOCABULARIES.items():
        flags = ["-m", model, "--chat-template-file", "bare.jinja"]
        for name, make in ways.items():
            yield f"tools, {vocabulary}: {name}", [meter.request(flags, CHAT, make(n), warm_up=warm_up) for n in TOOLS]


def runs(meter: Meter) -> Iterator[Row]:
    meter.command("bench", *SMALL_BENCH, "--db", "one.db")
    for count in RUNS:
        shutil.copy(meter.folder / "one.db", meter.folder / f"{count}.db")
        repeat_first_run(meter.folder / f"{count}.db", count)

    def on_each(name: str, *arguments: object, codes: Sequence[int] = (0,)) -> list[Cost]:
        return [meter.command(name, "--db", f"{n}.db", *arguments, codes=codes) for n in RUNS]

    for words in ("runs", "runs -n 100000", "compare", "compare 1", "report", "report -n 100000", "export"):
        yield f"`{words}`", on_each(*words.split())
    yield "`export --json`", on_each("export", "--json")
    for name in ("`merge` into a new database", "`merge` again"):
        yield name, [meter.command("merge", f"{n}.db", "--db", f"merged-{n}.db") for n in RUNS]
    yield "`verify`, which stores one more", on_each("verify")
    # This is the worst case: every stored run is a gate, and none of them is a baseline for this one.
    for count in RUNS:
        with closing(sqlite3.connect(meter.folder / f"{count}.db")) as database, database:
            database.execute("UPDATE runs SET command = 'gate'")
    with closing(Mock(paced())) as mock:
        flags = ("--candidate", mock.url, "--tools-seconds", 0, "--max-pairs", 10)
        yield "`gate`, which looks for its history", on_each("gate", *flags, codes=[3])


def main(program: Path, parts: Sequence[str]) -> None:
    measures = {"prompts": prompts, "tools": tools, "runs": runs}
    with tempfile.TemporaryDirectory() as folder:
        meter = Meter(program, Path(folder))
        meter.command("synth", "full.gguf", "--shape", "27b", "--layers", 4)
        print("| Input | CPU s, 1x | 10x | Peak MB, 1x | 10x |\n|---|---|---|---|---|")
        for part in parts or measures:
            for name, costs in measures[part](meter):
                cells = [f"{cost.seconds:.2f}" for cost in costs] + [f"{cost.peak_bytes / 1e6:.0f}" for cost in costs]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
