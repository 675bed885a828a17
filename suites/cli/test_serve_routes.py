"""The routes beside chat completions."""

import json

import numpy as np
import pytest
from serving import ADD, user

COMPLETIONS = "/v1/completions"
RESPONSES = "/v1/responses"
PROMPT = "<|im_start|>user\nCount from 4 to 23.<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"


def test_models_and_props_give_the_context_of_a_request(shohin):
    server = shohin.serve("--backend", "cpu", "-a", "org/tiny", "-c", 20000, "-np", 4)
    entries = server.json("/v1/models")["data"]
    assert [(entry["id"], entry["max_model_len"]) for entry in entries] == [
        ("org/tiny", 8192),
        ("voice", 8192),
        ("agent", 8192),
    ]
    assert server.json("/v1/models/org/tiny") == entries[0]
    assert server.json("/v1/models/other", status=404)["error"]["code"] == "model_not_found"
    props = server.json("/props")
    assert (props["default_generation_settings"]["n_ctx"], props["total_slots"]) == (8192, 4)
    assert "<|im_start|>" in props["chat_template"]


def test_tokenize_and_back(server):
    text = "größer 🌳<|im_end|>"
    tokens = server.json("/tokenize", {"content": text})["tokens"]
    assert (tokens[-1], server.json("/detokenize", {"tokens": tokens})["content"]) == (1502, text)
    assert 1502 not in server.json("/tokenize", {"content": text, "parse_special": False})["tokens"]
    assert server.json("/detokenize", {"tokens": [-1]}, 400)["error"]["param"] == "tokens"
    assert (
        server.json("/apply-template", {"messages": user("Count from 4 to 23."), "model": "voice"})["prompt"] == PROMPT
    )


def test_completions_take_every_form_of_prompt(server):
    tokens = server.json("/tokenize", {"content": PROMPT})["tokens"]
    first = server.json(COMPLETIONS, {"prompt": PROMPT, "temperature": 0, "logprobs": None})
    text = first["choices"][0]["text"]
    assert (first["object"], first["usage"]["completion_tokens"], text[:7]) == ("text_completion", 16, "4, 5, 6")
    for prompt, count in ((tokens, 2), ([PROMPT, tokens], 4)):
        reply = server.json(COMPLETIONS, {"prompt": prompt, "temperature": 0, "n": 2})
        assert [(choice["index"], choice["text"]) for choice in reply["choices"]] == list(enumerate([text] * count))
        assert reply["usage"]["prompt_tokens"] == len(tokens) * count // 2
    *chunks, _ = server.events(COMPLETIONS, {"prompt": PROMPT, "temperature": 0, "echo": True})
    assert "".join(chunk["choices"][0]["text"] for chunk in chunks) == PROMPT + text
    assert chunks[-1]["choices"][0]["finish_reason"] == "length"


@pytest.mark.parametrize("prompt", ["a", "Hi there"])
def test_a_short_raw_prompt_can_be_sent_twice(server, prompt):
    first, second = (server.json(COMPLETIONS, {"prompt": prompt, "temperature": 0})["choices"] for _ in range(2))
    assert first == second


def test_echo_scores_the_prompt_as_transformers_does(server, mame):
    tokens = json.loads((mame / "tokens.json").read_text())
    logits = np.load(mame / "mame-logits.npy").astype(np.float64)
    expected = (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))[np.arange(len(tokens) - 1), tokens[1:]]
    for _ in ("cold", "again"):
        [choice] = server.json(COMPLETIONS, {"prompt": tokens, "echo": True, "logprobs": 1, "max_tokens": 0})["choices"]
        scores = choice["logprobs"]
        assert (scores["token_logprobs"][0], scores["top_logprobs"][0]) == (None, None)
        assert np.abs(np.array(scores["token_logprobs"][1:]) - expected).max() < 0.15
        for token, offset in zip(scores["tokens"], scores["text_offset"], strict=True):
            assert token.startswith("bytes:") or choice["text"].startswith(token, offset)


def test_a_response_stream_is_numbered_and_ends_with_the_whole(server):
    events = server.events(RESPONSES, {"input": "Hi", "temperature": 0})
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    reasoning, message = events[-1]["response"]["output"]
    for item, kind in ((reasoning, "reasoning_text"), (message, "output_text")):
        deltas = [event["delta"] for event in events if event["type"] == f"response.{kind}.delta"]
        assert "".join(deltas) == item["content"][0]["text"] != ""
    assert (events[0]["type"], events[-1]["type"]) == ("response.created", "response.completed")
    cut = server.json(RESPONSES, {"input": "Hi", "max_output_tokens": 4, "reasoning": {"effort": "none"}})
    assert (cut["status"], cut["incomplete_details"], len(cut["output"])) == (
        "incomplete",
        {"reason": "max_output_tokens"},
        1,
    )


def test_namespace_and_custom_tools_are_mapped_both_ways(server):
    patch = {"type": "custom", "name": "cat", "description": "Read a text file"}
    sums = {"type": "namespace", "name": "sums", "description": "", "tools": [{"type": "function", **ADD}]}
    tools = [sums, patch, {"type": "web_search"}]
    asked = {"input": "Add 6 and 26.", "tools": tools, "temperature": 0, "max_output_tokens": 200}
    with server.open(RESPONSES, {**asked, "tool_choice": {"type": "function", "name": "add"}}) as response:
        call = json.load(response)["output"][-1]
    assert "skipped a hosted tool of type web_search" in response.headers["Warning"]
    assert (call["type"], call["namespace"], call["name"], json.loads(call["arguments"])) == (
        "function_call",
        "sums",
        "add",
        {"a": 6, "b": 26},
    )
    events = server.events(
        RESPONSES, {**asked, "input": "Read the file tea/fan.md", "tool_choice": {"type": "custom", "name": "cat"}}
    )
    custom = events[-1]["response"]["output"][-1]
    assert (custom["type"], custom["name"], custom["input"][-6:]) == ("custom_tool_call", "cat", "fan.md")
    assert [event["delta"] for event in events if event["type"] == "response.custom_tool_call_input.delta"] == [
        custom["input"]
    ]

    # The history as the model sees it has as many tokens as the same one in chat's terms.
    results = [
        {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": "done"} for item in (call, custom)
    ]
    usage = server.json(RESPONSES, {"input": [*user("a"), call, custom, *results], "max_output_tokens": 1})["usage"]
    calls = [
        {"function": {"name": "sums__add", "arguments": call["arguments"]}},
        {"function": {"name": "cat", "arguments": {"input": custom["input"]}}},
    ]
    messages = [*user("a"), {"role": "assistant", "tool_calls": calls}, *[{"role": "tool", "content": "done"}] * 2]
    assert usage["input_tokens"] == server.chat(messages, max_tokens=1)["usage"]["prompt_tokens"]


@pytest.mark.parametrize(
    ("path", "body", "param"),
    [
        (RESPONSES, {"input": "Hi", "previous_response_id": "resp_1"}, "previous_response_id"),
        (RESPONSES, {"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "input[0].content[0].type"),
        (RESPONSES, {}, "input"),
        (COMPLETIONS, {"prompt": [1, "a"]}, "prompt"),
        (COMPLETIONS, {"prompt": ["a"] * 65, "n": 2}, "prompt"),
        (COMPLETIONS, {}, "prompt"),
    ],
)
def test_a_bad_field_is_named(server, path, body, param):
    assert server.json(path, body, 400)["error"]["param"] == param
