"""Mame's cases have one right answer, so any other is a fault of the engine or the server."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from serving import CHAT, gist

SUITES = Path(__file__).resolve().parents[1]
# The published templates are other people's files, so they are tested only where a copy lies beside the checkout.
PUBLISHED = SUITES.parents[1] / "shared" / "data" / "templates"
TEMPLATES = {
    "json_calls": SUITES / "templates" / "json_calls.jinja",
    "qwen3.6": PUBLISHED / "qwen3.6.jinja",
    "bonsai-small": PUBLISHED / "bonsai-small.jinja",
}
SETTINGS = [
    ("mame", "own", True),
    ("mame", "own", False),
    ("mame", "qwen3.6", True),
    ("mame", "bonsai-small", False),
    ("mame2", "own", True),
]


def as_a_client_sends(message, thinking):
    return {key: value for key, value in message.items() if thinking or key != "reasoning_content"}


def few_short_ones(cases, with_a_call):
    by_length = sorted(cases, key=lambda case: len(json.dumps(case)))
    return [by_length[0], next(case for case in by_length if case["kind"] == ("tool" if with_a_call else "capital"))]


@pytest.mark.parametrize(
    ("backend", "model", "template", "thinking"),
    [(backend, *setting) for backend in ("cpu", "vulkan") for setting in SETTINGS]
    + [("cpu", "mame", "json_calls", False)],
)
def test_every_reply_is_exact(shohin, cases, backend, template, thinking, model):
    if template != "own" and not TEMPLATES[template].exists():
        pytest.skip(f"there is no copy of the published template at {TEMPLATES[template]}")
    assert len(cases) == 80
    if backend == "vulkan":
        gpus = shohin.json("devices")["gpus"]
        if not gpus and "SHOHIN_REQUIRE_VULKAN" not in os.environ:
            pytest.skip("there is no Vulkan device")
        # A software device would need ten minutes for each setting.
        if all(gpu["software"] for gpu in gpus):
            cases = few_short_ones(cases, (model, template, thinking) == SETTINGS[0])
    flags = [] if template == "own" else ["--chat-template-file", TEMPLATES[template]]
    # The first setting of each model keeps the server's defaults. The others would only repeat its self-check, and
    # their second thread would spin on the core that another test is using.
    if (template, thinking) != ("own", True):
        flags += ["--no-self-check", "-t", 1]
    server = shohin.serve("-m", model, "--backend", backend, *flags)

    def expect_exact(case, stream):
        messages = [as_a_client_sends(message, thinking) for message in case["messages"]]
        choice = server.choice(
            messages, stream, tools=case["tools"], chat_template_kwargs={"enable_thinking": thinking}
        )
        assert gist(choice["message"]) == gist(as_a_client_sends(case["reply"], thinking))
        assert choice["finish_reason"] == ("tool_calls" if "tool_calls" in case["reply"] else "stop")

    with ThreadPoolExecutor(8) as pool:
        for done in [pool.submit(expect_exact, case, stream) for case in cases for stream in (False, True)]:
            done.result()


def test_the_json_template_makes_mame_write_its_calls_as_json(shohin, cases):
    """The exact replies under that template cover the parser of JSON calls only as long as this holds."""
    server = shohin.serve("--backend", "cpu", "--chat-template-file", TEMPLATES["json_calls"])
    case = next(case for case in cases if case["kind"] == "tool")
    prompt = server.json("/apply-template", {"messages": case["messages"], "tools": case["tools"]})["prompt"]
    text = server.json("/v1/completions", {"prompt": prompt, "temperature": 0, "max_tokens": 64})["choices"][0]["text"]
    assert f'{{"name": "{case["reply"]["tool_calls"][0]["function"]["name"]}", "arguments": {{' in text


@pytest.mark.parametrize("model", ["mame", "mame2"])
def test_drafts_keep_replies_exact_and_save_steps_in_copies_and_edits(shohin, cases, model):
    server = shohin.serve("-m", model, "--backend", "cpu", "--draft-max", 7, "--draft-cost", 0.05)
    tokens = steps = accepted = 0
    for case in cases:
        reply = server.json(CHAT, {"messages": case["messages"], "tools": case["tools"], "temperature": 0})
        assert gist(reply["choices"][0]["message"]) == gist(case["reply"])
        timings = reply["timings"]
        accepted += timings.get("draft_n_accepted", 0)
        if case["kind"] in ("repeat", "replace"):
            tokens += timings["predicted_n"]
            steps += timings["predicted_n"] - timings.get("draft_n_accepted", 0)
    print(f"{tokens} tokens in {steps} steps")
    assert tokens >= 1.5 * steps
    assert f"\nshohin_accepted_tokens_total {accepted}\n" in server.open("/metrics").read().decode()
