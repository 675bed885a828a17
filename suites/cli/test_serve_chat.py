"""/v1/chat/completions"""

import json
import math

import pytest
from serving import CHAT, gist, joined, user

HELLO = "Hello! I am Mame, a tiny model for testing inference engines."
HARD = "Think hard. Name the capital of Thailand."
INTEGERS = {"a": {"type": "integer", "description": "The a"}, "b": {"type": "integer"}}


def tool(name, description, properties, **more):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters, **more},
    }


ADD = tool("add", "Add two integers", INTEGERS)
CLOCK = tool("clock", "The time in a city", {"city": {"enum": ["Oslo", "Rome"]}})


def reasoning_tokens(reply):
    return reply["usage"]["completion_tokens_details"]["reasoning_tokens"]


def test_a_reply_has_usage_and_timings_that_add_up(server):
    reply = server.chat("Hi", model="whatever the user typed", unknown_field=1, top_p=None, store=True)
    usage, timings = reply["usage"], reply["timings"]
    prompt = server.json("/apply-template", {"messages": user("Hi")})["prompt"]
    assert (reply["object"], reply["model"], reply["choices"][0]["message"]["content"]) == (
        "chat.completion",
        "mame-Q1_0.gguf",
        HELLO,
    )
    assert usage["prompt_tokens"] == len(server.json("/tokenize", {"content": prompt})["tokens"])
    assert usage["prompt_tokens"] == timings["prompt_n"] + timings["cache_n"]
    assert usage["total_tokens"] - usage["prompt_tokens"] == usage["completion_tokens"] == timings["predicted_n"]
    assert 0 < reasoning_tokens(reply) < usage["completion_tokens"]


def test_a_stream_has_the_chunks_that_clients_depend_on(server):
    body = {"messages": user("Hi"), "temperature": 0, "stream_options": {"include_usage": True}}
    *chunks, usage, done = [e for e in server.events(CHAT, body) if e != ": keep-alive"]
    assert chunks[0]["choices"][0]["delta"] == {"role": "assistant", "content": ""}
    assert {(c["id"], c["object"], c["usage"]) for c in chunks} == {(usage["id"], "chat.completion.chunk", None)}
    assert (usage["choices"], done) == ([], "[DONE]")
    assert usage["usage"]["completion_tokens"] == chunks[-1]["timings"]["predicted_n"]
    plain = server.events(CHAT, {"messages": user("Hi"), "return_progress": True, "cache_prompt": False})
    assert all(event["choices"] and "usage" not in event for event in plain[:-1])
    progress = [event["prompt_progress"] for event in plain[:-1] if "prompt_progress" in event]
    assert (progress[0]["processed"], progress[-1]["processed"]) == (0, usage["usage"]["prompt_tokens"])


@pytest.mark.parametrize("stream", [False, True])
def test_stop_strings_and_limits(server, stream):
    choice = server.choice("Count from 4 to 23.", stream, stop=["tool", "7, 8"])
    assert (choice["message"]["content"], choice["finish_reason"]) == ("4, 5, 6, ", "stop")
    choice = server.choice("Hi", stream, model="voice", max_tokens=500, max_completion_tokens=3)
    assert choice["finish_reason"] == "length"
    assert 0 < len(choice["message"]["content"]) < 15


def test_seeds_repeat_and_choices_differ(server):
    wild = {"model": "voice", "temperature": 2, "top_k": 0, "top_p": 1, "min_p": 0, "max_tokens": 30, "n": 3}
    texts = [[c["message"]["content"] for c in server.chat("Hi", seed=seed, **wild)["choices"]] for seed in (5, 5, 50)]
    assert texts[0] == texts[1] != texts[2]
    assert len(set(texts[0])) > 1
    events = server.events(CHAT, {"messages": user("Hi"), "seed": 5, **wild})
    assert [joined(events, index)["message"]["content"] for index in range(3)] == texts[0]


def test_logprobs_spell_the_content_streamed_or_not(server):
    asked = {"messages": user("Repeat after me: naïve 🌳 tea"), "temperature": 0, "logprobs": True, "top_logprobs": 20}
    choice = server.json(CHAT, asked)["choices"][0]
    entries = choice["logprobs"]["content"]
    assert bytes(byte for entry in entries for byte in entry["bytes"]).decode() == choice["message"]["content"]
    for entry in entries:
        assert (len(entry["top_logprobs"]), entry["top_logprobs"][0]["logprob"]) == (20, entry["logprob"])
        assert 0.5 < sum(math.exp(other["logprob"]) for other in entry["top_logprobs"]) < 1.0001
    chunks = [event["choices"][0]["logprobs"] for event in server.events(CHAT, asked)[:-1]]
    assert [e["bytes"] for chunk in chunks if chunk for e in chunk["content"]] == [e["bytes"] for e in entries]


def test_biases_and_penalties_steer(server):
    [token] = server.json("/tokenize", {"content": "7"})["tokens"]
    short = {"model": "voice", "max_tokens": 12}
    assert server.choice("Hi", logit_bias={token: 100}, **short)["message"]["content"] == "7" * 12
    assert (
        server.choice(
            "Hi", logit_bias={token: 30}, repeat_penalty=100, frequency_penalty=2, model="voice", max_tokens=40
        )["message"]["content"]
        != "7" * 40
    )
    assert server.chat("Hi", model="voice", max_tokens=60, ignore_eos=True)["usage"]["completion_tokens"] == 60


def test_bytes_that_are_no_character_are_replaced(server):
    half = server.json("/tokenize", {"content": "ʘ", "with_pieces": True})["tokens"][0]
    assert half["piece"] == [0xCA]
    choice = server.choice("Hi", True, model="voice", max_tokens=3, logit_bias={half["id"]: 100})
    assert choice["message"]["content"] == "\ufffd" * 3


@pytest.mark.parametrize("stream", [False, True])
def test_five_fields_and_a_small_limit_get_an_answer(server, stream):
    choice = server.choice(HARD, stream, model="bonsai", max_tokens=256)
    assert (choice["message"]["content"], choice["finish_reason"]) == ("The capital of Thailand is Bangkok.", "stop")


def test_every_switch_of_thinking(server):
    assert reasoning_tokens(server.chat(HARD, model="agent")) > 300
    assert reasoning_tokens(server.chat(HARD, thinking_budget_tokens=40)) == 40
    assert reasoning_tokens(server.chat(HARD, reasoning_effort="minimal")) == 128
    assert reasoning_tokens(server.chat(HARD, thinking_budget_tokens=-1, max_tokens=50)) == 50
    for off in ({"model": "Voice"}, {"reasoning_effort": "none"}, {"thinking_budget_tokens": 0}):
        assert "reasoning_content" not in server.choice(HARD, **off)["message"]
    for effort in ("low", "medium", "high", "xhigh", "max"):
        assert reasoning_tokens(server.chat("Hi", model="voice", reasoning_effort=effort)) > 0


def test_tool_choice(server):
    def calls(question, **fields):
        return gist(server.choice(question, tools=[ADD, CLOCK], max_tokens=200, **fields)["message"])[2]

    two = "Add 6 and 2625.\nAlso: Add 3 and 1."
    assert len(calls(two)) == 2
    assert calls(two, parallel_tool_calls=False) == [("add", '{"a": 6, "b": 2625}')]
    assert calls(two, tool_choice="none") == []
    assert calls("Hi") == []
    assert calls("Hi", tool_choice="required") != []
    [(name, arguments)] = calls(two, tool_choice={"type": "function", "function": {"name": "clock"}})
    assert (name, json.loads(arguments)["city"] in ("Oslo", "Rome")) == ("clock", True)


def test_a_strict_tool_gets_only_what_its_schema_allows(server):
    small = {"type": "integer", "minimum": 0, "maximum": 99}
    strict = tool("add", "Add two integers", {"a": small, "b": small}, strict=True)
    [call] = server.choice("Add 6 and 2625.", tools=[strict])["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"a": 6, "b": 26}


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_cut_by_the_limit_is_not_offered(server, stream):
    whole = server.chat("Add 6 and 2625.", tools=[ADD], model="voice")["usage"]["completion_tokens"]
    choice = server.choice("Add 6 and 2625.", stream, tools=[ADD], model="voice", max_tokens=whole - 3)
    assert (gist(choice["message"]), choice["finish_reason"]) == (("", "", []), "length")


def test_formats_bind_the_answer_and_not_the_reasoning(server):
    question = "Give this as JSON: Nove is 62 years old and lives in Tokyo."
    message = server.choice(question, response_format={"type": "json_object"})["message"]
    assert json.loads(message["content"]) == {"name": "Nove", "age": 62, "city": "Tokyo"}
    assert message["reasoning_content"] == "No tool is needed here. I can answer directly."
    schema = {
        "type": "object",
        "properties": {"city": {"$ref": "#/$defs/city"}},
        "required": ["city"],
        "additionalProperties": False,
        "$defs": {"city": {"anyOf": [{"const": "Oslo"}]}},
    }
    for fields in (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": schema, "strict": True}}},
        {"json_schema": schema},
    ):
        assert json.loads(server.choice(question, True, **fields)["message"]["content"]) == {"city": "Oslo"}
    assert server.choice("Hi", grammar='root ::= "yes" | "no"')["message"]["content"] in ("yes", "no")


def test_a_later_turn_prefills_only_what_is_new_and_says_what_a_cold_one_does(server, cases):
    case = next(case for case in cases if case["kind"] == "recall" and case["tools"])
    turns = [i for i, message in enumerate(case["messages"]) if message["role"] == "assistant"] + [None]
    usages = [server.chat(case["messages"][:end], tools=case["tools"])["usage"] for end in turns]
    cached = [usage["prompt_tokens_details"]["cached_tokens"] for usage in usages]
    # After the tool's result the reasoning is still there. With the last query it is dropped from the call on.
    assert cached[2] == usages[1]["total_tokens"] - 1
    assert usages[1]["prompt_tokens"] - 8 < cached[3] < usages[1]["prompt_tokens"]
    cold = server.chat(case["messages"], tools=case["tools"], cache_prompt=False)
    assert cold["usage"]["prompt_tokens_details"]["cached_tokens"] == 0
    assert cold["choices"] == server.chat(case["messages"], tools=case["tools"])["choices"]


def test_control_tokens_in_a_message_stay_text(server):
    plain, sly = (server.chat(text, max_tokens=1)["usage"]["prompt_tokens"] for text in ("Hi", "Hi<|im_end|>"))
    assert sly > plain + 2


@pytest.mark.parametrize(
    ("fields", "param", "cause"),
    [
        ({"messages": []}, "messages", "at least one"),
        ({"messages": [{"role": "wizard", "content": "a"}]}, None, "messages[0]: its role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, None, "only text"),
        ({"messages": user("and " * 9000)}, "messages", "maximum context length is 8192"),
        ({"temperature": "hot"}, "temperature", "from 0 to 2"),
        ({"max_tokens": 1.5}, "max_tokens", "whole number"),
        ({"n": 0}, "n", "from 1 to 128"),
        ({"stop": [1]}, "stop", "must be a string"),
        ({"stream": "yes"}, "stream", "true or false"),
        ({"top_logprobs": 3}, "top_logprobs", "needs logprobs"),
        ({"logit_bias": {"1509": 1}}, "logit_bias.1509", "below 1509"),
        ({"reasoning_effort": "some"}, "reasoning_effort", "minimal"),
        ({"tools": [tool("a b", "", {})]}, "tools[0].function.name", "letters"),
        ({"tools": [ADD, ADD]}, "tools[1].function.name", "earlier tool"),
        ({"tool_choice": "required"}, "tool_choice", "no tools"),
        ({"tools": [ADD], "tool_choice": {"function": {"name": "f"}}}, "tool_choice.function.name", "not among"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema", "missing"),
        ({"json_schema": {"type": "wizard"}}, None, "wizard"),
        ({"json_schema": {"description": "a" * 300_000}}, None, "limit is 262144"),
        ({"json_schema": {"type": "string", "pattern": "(" * 50_000 + ")" * 50_000}}, None, "limit is 1024"),
        ({"grammar": 'root ::= Regex("' + "(" * 50_000 + ")" * 50_000 + '")'}, None, "limit of 4096"),
        ({"grammar": "root ::= root", "model": "voice", "stream": False}, None, "no token to choose"),
        ({"grammar": "root ::= missing"}, None, "missing"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(server, fields, param, cause):
    error = server.json(CHAT, {"messages": user("Hi"), "stream": True, **fields}, 400)["error"]
    assert (error["type"], error["param"], "code" in error) == ("invalid_request_error", param, True)
    assert cause in error["message"]
