"""Runs 64 clients at once, some of which disconnect or send malformed requests.

$SHOHIN may name a build with a sanitizer. Any report from the sanitizer fails the test.
"""

import http.client
import json
import os
import random
import re
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from serving import CHAT, events_of, gist, joined, user, wait_for

CLIENTS = 64
# The test has two halves of this length, and compares the memory in use after each.
SECONDS = float(os.environ.get("SOAK_SECONDS", 6))
RUBBISH = [
    b"\x00\xff\r\n\r\n",
    b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: 500\r\n\r\n{",
    b"POST /v1/responses HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n-2\r\nab\r\n",
    b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n",
]
ODD_VALUES = [None, -1, 1e99, "", "x", [], [[]], [None], {}, {"type": 1}, [{"function": {"name": 1}}], True]
FIELDS = [
    "messages",
    "input",
    "prompt",
    "tools",
    "tool_choice",
    "response_format",
    "stop",
    "n",
    "logit_bias",
    "grammar",
    "text",
    "reasoning",
]


class Client:
    def __init__(self, server, cases, seed):
        self.server, self.cases, self.random = server, cases, random.Random(seed)

    def body(self, case, **fields):
        return {"messages": case["messages"], "tools": case["tools"], "temperature": 0, **fields}

    def exact_reply(self):
        case, stream = self.random.choice(self.cases), self.random.random() < 0.5
        with self.server.open(CHAT, self.body(case, stream=stream)) as response:
            if response.status == 429:
                time.sleep(0.3)
                return "refused"
            choice = joined(list(events_of(response))) if stream else json.load(response)["choices"][0]
        assert gist(choice["message"]) == gist(case["reply"])
        return "exact"

    def disconnect(self):
        body = self.body(self.random.choice(self.cases), stream=self.random.random() < 0.5, n=2, logprobs=True)
        connection = self.server.send(CHAT, body)
        time.sleep(self.random.random())
        connection.close()
        return "disconnected"

    def odd_field(self):
        body = {"messages": user("Hi"), "input": "Hi", "prompt": "Hi", "max_tokens": 2}
        body[self.random.choice(FIELDS)] = self.random.choice(ODD_VALUES)
        with self.server.open(
            self.random.choice([CHAT, "/v1/completions", "/v1/responses", "/apply-template"]), body
        ) as response:
            assert response.status in (200, 400, 429), (body, response.read())
        return "odd"

    def rubbish(self):
        with socket.create_connection(("127.0.0.1", self.server.port)) as connection:
            connection.sendall(self.random.choice(RUBBISH))
        assert self.server.metric("llamacpp:requests_processing") <= 8
        return "rubbish"

    def run(self, seconds):
        done, end = Counter(), time.monotonic() + seconds
        while time.monotonic() < end:
            done[self.random.choice([self.exact_reply] * 3 + [self.disconnect, self.odd_field, self.rubbish])()] += 1
        return done


def resident_megabytes(server):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1000


@pytest.mark.timeout(300 + 2 * SECONDS)
def test_soak(shohin, cases):
    # These limits are small enough that the prefix cache evicts entries and the queue overflows.
    server = shohin.serve(
        "--backend", "cpu", "-t", 2, "-c", 1024, "--cache-ram", 32, "--max-queue", 16, "--no-self-check"
    )
    short = [case for case in cases if len(json.dumps(case)) < 700]
    assert any(case["tools"] for case in short)
    done, memory = Counter(), []
    for half in range(2):
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [Client(server, short, half * CLIENTS + i) for i in range(CLIENTS)]
            done += sum(pool.map(lambda client: client.run(SECONDS), clients), Counter())
        wait_for(
            lambda: server.metric("llamacpp:requests_processing") + server.metric("llamacpp:requests_deferred") == 0
        )
        memory.append(resident_megabytes(server))
    print(done, memory)
    assert min(done[kind] for kind in ("exact", "refused", "disconnected", "odd", "rubbish")) >= 10
    # Memory is not compared under a sanitizer, which holds freed memory back and reports leaks by itself.
    assert memory[1] < 1.1 * memory[0] or "SHOHIN" in os.environ
    assert server.open("/health").status == http.client.OK
    assert server.stop() == 0 and "Sanitizer" not in server.log, server.log.partition("Sanitizer")[2][:9000]
