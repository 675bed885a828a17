"""A server of OpenAI's API whose habits and faults a test chooses."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class Mock:
    """`reply` turns a request into a chat completion, or into the events of a stream, where a float is a pause."""

    def __init__(self, reply: Callable[[Json], Json | list[Any]], model: str = "mock") -> None:
        self.requests: list[tuple[str | None, Json]] = []
        mock = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def log_message(self, format: str, *args: object) -> None:
                pass

            def begin(self, status: int, kind: str = "application/json") -> None:
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.end_headers()

            def do_GET(self) -> None:
                self.begin(200 if self.path in ("/v1/models", "/health") else 404)
                self.wfile.write(json.dumps({"data": [{"id": model}]}).encode())

            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                mock.requests.append((self.headers["Authorization"], body))
                made = reply(body)
                if isinstance(made, dict):
                    self.begin(500 if "error" in made else 200)
                    self.wfile.write(json.dumps(made).encode())
                    return
                self.begin(200, "text/event-stream")
                for event in made:
                    if isinstance(event, float):
                        time.sleep(event)
                    else:
                        self.wfile.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()


def chunk(delta: Json, finish: str | None = None) -> Json:
    return {
        "id": "1",
        "object": "chat.completion.chunk",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
    }


def paced(first: float = 0.0, each: float = 0.0, **habits: Any) -> Callable[[Json], list[Any]]:
    """A word is a token. The habits are `max_prompt`, `max_output` and `cached`."""

    def events(body: Json) -> Iterator[Any]:
        prompt = min(5 + len(str(body["messages"][-1]["content"]).split()), habits.get("max_prompt", 10**9))
        tokens = min(body.get("max_tokens") or body["max_completion_tokens"], habits.get("max_output", 10**9))
        for i in range(tokens):
            yield from (each if i else first, chunk({"content": "a "} if i else {"role": "assistant", "content": "a "}))
        usage: Json = {"prompt_tokens": prompt, "completion_tokens": tokens}
        if "cached" in habits:
            usage["prompt_tokens_details"] = {"cached_tokens": min(habits["cached"], prompt)}
        yield from (chunk({}, "length"), {"choices": [], "usage": usage}, "[DONE]")

    return lambda body: list(events(body))


def echoing(timed: Callable[[Json], list[Any]], opening: str = "") -> Callable[[Json], Json | list[Any]]:
    """Answers a gate's fixed prompts with `opening` and their own first words, and its timed requests by `timed`."""

    def reply(body: Json) -> Json | list[Any]:
        if body.get("ignore_eos"):
            return timed(body)
        text = opening + " ".join(str(body.get("prompt") or body["messages"][-1]["content"]).split()[:8])
        message = {"role": "assistant", "content": text}
        if body.get("stream"):
            return [chunk(message), chunk({}, "stop"), "[DONE]"]
        return {"choices": [({"text": text} if "prompt" in body else {"message": message}) | {"finish_reason": "stop"}]}

    return reply
