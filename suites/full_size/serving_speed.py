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


def first_and_last_token(server: Server, body: Json) -> tuple[float, float, Json]:
    """Their times at the client, and the usage."""
    asked = {"model": "voice", "ignore_eos": True, "stream": True, "stream_options": {"include_usage": True}, **body}
    with server.open(CHAT, asked) as response:
        timed = [(time.monotonic(), event) for event in events_of(response) if isinstance(event, dict)]
    return timed[0][0], timed[-2][0], timed[-1][1]["usage"]


def decode_rate(server: Server, tokens: int, streams: int = 1, **fields: object) -> float:
    """All streams' tokens after their first, over the time from the earliest first token to the last."""
    body = {"messages": user("Hi"), "max_tokens": tokens, **fields}
    with ThreadPoolExecutor(streams) as pool:
        runs = list(pool.map(lambda seed: first_and_last_token(server, {**body, "seed": seed}), range(streams)))
    made: int = sum(usage["completion_tokens"] - 1 for _, _, usage in runs)
    return made / (max(last for _, last, _ in runs) - min(first for first, _, _ in runs))


def time_to_first_token(server: Server, messages: list[Json]) -> tuple[float, Json]:
    start = time.monotonic()
    first, _, usage = first_and_last_token(server, {"messages": messages, "max_tokens": 4})
    return first - start, usage


def main(program: Path, model: Path, tokens: int, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "bench", "-q", "-m", model, "-p", "0", "-n", str(tokens), "-r", "3", "-o", "json", *flags]
        bench = json.loads(subprocess.check_output([*command, "--db", f"{folder}/results.db"]))[0]["avg_ts"]
        start = time.monotonic()
        server = Server(program, Path(folder), ["-m", model, *flags], os.environ)
        print(f"ready after {time.monotonic() - start:.1f} s\n{server.log}", flush=True)

        def median_rate(streams: int = 1, **fields: object) -> float:
            return statistics.median(decode_rate(server, tokens, streams, **fields) for _ in range(3))

        one = median_rate()
        print(f"one stream: {one:.2f} tokens/s, {one / bench:.1%} of bench's {bench:.2f}", flush=True)
        eight = median_rate(8)
        print(f"eight streams: {eight:.2f} tokens/s, {eight / one:.2f} times one", flush=True)
        for name, fields in CONSTRAINTS.items() if "gpu" in server.json("/props")["engine"] else ():
            rate = median_rate(**fields)
            print(f"{name}: {rate:.2f} tokens/s, {rate / one:.1%} of free text", flush=True)

        ids = random.Random(1).choices(range(256, 200_000), k=4000)
        text = server.json("/detokenize", {"tokens": ids})["content"]
        first_turn = user(
            server.json("/detokenize", {"tokens": server.json("/tokenize", {"content": text})["tokens"][:2000]})[
                "content"
            ]
        )
        cold, usage = time_to_first_token(server, first_turn)
        later, _ = time_to_first_token(server, [*first_turn, {"role": "assistant", "content": "I see."}, *user("Why?")])
        print(
            f"TTFT of {usage['prompt_tokens']} tokens: {cold:.3f} s; of the next turn: {later:.3f} s, {later / cold:.1%}"
        )
        server.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), int(sys.argv[3]), sys.argv[4:])
