"""Prints the serving figures of docs/performance.md. It needs no package.

usage: PYTHONPATH=suites python3 suites/full_size/serving_speed.py PROGRAM MODEL TOKENS [ENGINE FLAG...]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving import CHAT, Json, Server, events_of, user

IDLE_SECONDS = 15  # The time in which an idle server tunes the GPU's kernels for each batch size.
ROW = {
    "type": "object",
    "properties": {"id": {"type": "integer", "minimum": 0, "maximum": 999}, "state": {"enum": ["open", "shut"]}},
    "required": ["id", "state"],
}
TOOL = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [{"type": "function", "function": {"name": f"tool_{i}", "parameters": TOOL, "strict": True}} for i in range(3)]
CONSTRAINTS: dict[str, Json] = {
    "a list of objects": {"json_schema": {"type": "array", "items": ROW, "minItems": 500}},
    "a JSON string": {"json_schema": TOOL},
    "text beside tools": {"tools": TOOLS},
    "a required call": {"tools": TOOLS, "tool_choice": "required"},
}


def timed_chunks(server: Server, body: Json) -> list[tuple[float, Json]]:
    """Each chunk's time at the client, and its timings."""
    asked = {"model": "voice", "ignore_eos": True, "stream": True, "timings_per_token": True, **body}
    with server.open(CHAT, asked) as response:
        return [(time.monotonic(), event["timings"]) for event in events_of(response) if isinstance(event, dict)]


def decode_rate(server: Server, tokens: int, streams: int = 1, **fields: object) -> float:
    """The sum of the streams' rates, while all of them are past their first token and none has ended."""
    body = {"messages": user("Hi"), "max_tokens": tokens, **fields}
    with ThreadPoolExecutor(streams) as pool:
        runs = list(pool.map(lambda seed: timed_chunks(server, {**body, "seed": seed}), range(streams)))
    start, end = max(run[0][0] for run in runs), min(run[-1][0] for run in runs)
    inside = [[(at, timings["predicted_n"]) for at, timings in run if start <= at <= end] for run in runs]
    return float(sum((run[-1][1] - run[0][1]) / (run[-1][0] - run[0][0]) for run in inside))


def time_to_first_token(server: Server, messages: list[Json]) -> tuple[float, int]:
    start = time.monotonic()
    at, timings = timed_chunks(server, {"messages": messages, "max_tokens": 4})[0]
    return at - start, timings["prompt_n"]


def main(program: Path, model: Path, tokens: int, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(program), "bench", "-q", "-m", str(model), "-p", "0", "-n", str(tokens), "-r", "3", "-o", "json"]
        bench = json.loads(subprocess.check_output([*command, *flags, "--db", f"{folder}/results.db"]))[0]["avg_ts"]
        start = time.monotonic()
        server = Server(program, Path(folder), ["-m", model, *flags], os.environ)
        print(f"ready after {time.monotonic() - start:.1f} s\n{server.log}", flush=True)
        on_gpu = "gpu.name" in server.json("/props")["conditions"]
        time.sleep(IDLE_SECONDS if on_gpu else 0)

        def median_rate(streams: int = 1, **fields: object) -> float:
            return statistics.median(decode_rate(server, tokens, streams, **fields) for _ in range(3))

        one = median_rate()
        print(f"one stream: {one:.2f} tokens/s, {one / bench:.1%} of bench's {bench:.2f}", flush=True)
        eight = median_rate(8)
        print(f"eight streams: {eight:.2f} tokens/s, {eight / one:.2f} times one", flush=True)
        for name, fields in CONSTRAINTS.items() if on_gpu else ():
            rate = median_rate(**fields)
            print(f"{name}: {rate:.2f} tokens/s, {rate / one:.1%} of free text", flush=True)

        ids = random.Random(1).choices(range(256, 200_000), k=4000)
        text = server.json("/detokenize", {"tokens": ids})["content"]
        first_turn = user(
            server.json("/detokenize", {"tokens": server.json("/tokenize", {"content": text})["tokens"][:2000]})[
                "content"
            ]
        )
        cold, length = time_to_first_token(server, first_turn)
        later, _ = time_to_first_token(server, [*first_turn, {"role": "assistant", "content": "I see."}, *user("Why?")])
        print(f"TTFT of {length} tokens: {cold:.3f} s; of the next turn: {later:.3f} s, {later / cold:.1%}")
        server.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), int(sys.argv[3]), sys.argv[4:])
