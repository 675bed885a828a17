"""`tools`, with faults planted in a proxy in front of a sound server."""

import json
import sqlite3

import pytest
from serving import CHAT

CPU = ("--backend", "cpu")
WHOLE = ("--thinking", "off", "--stream", "off")


def passed(check):
    return [sample["value"] for sample in check["samples"] if sample["metric"] == "passed"]


def test_mame_gets_its_own_suite_exactly_right(shohin):
    run = shohin.json("tools", *CPU, "--cases", 12)
    protocol, score = run["checks"]
    assert (run["conditions"]["tools.suite"], protocol["verdict"], passed(score)) == ("mame", "pass", [1] * 48)
    assert "48 of the 320 trials" in score["coverage"] and "all would take about" in score["coverage"]


def test_a_models_wrong_choices_are_a_score_and_keep_their_transcripts(shohin):
    checks = shohin.checks("tools", *CPU, "--suite", "shohin", "--cases", 10, "-n", 150, *WHOLE)
    assert (checks["tools.protocol"]["verdict"], checks["tools.score"]["verdict"]) == ("pass", "pass")
    kept = [json.loads(transcript["text"]) for transcript in checks["tools.score"]["transcripts"]]
    assert len(kept) == passed(checks["tools.score"]).count(0) > 0
    assert all(transcript["why"] and transcript["request"]["tools"] for transcript in kept)


def test_the_reference_and_the_engine_agree_case_by_case(shohin):
    reference = shohin.json("tools", "--backend", "reference", "--cases", 1, "--thinking", "off")
    assert (reference["conditions"]["runtime.name"], passed(reference["checks"][1])) == ("shohin reference", [1, 1])
    compared = shohin.checks("tools", *CPU, "--cases", 1, "--baseline", reference["id"])["tools.baseline"]
    assert compared["reason"].startswith("of 1 cases 0 got worse")


def test_the_sweep_finds_the_smallest_limit(shohin):
    sweep = shohin.checks("tools", *CPU, "--cases", 2, "--sweep", *WHOLE)["tools.sweep"]
    limit = int(max(sample["value"] for sample in sweep["samples"]))
    thinking = ("tools", *CPU, "--cases", 2, "--thinking", "on", "--stream", "off")
    shohin(*thinking, "-n", limit)
    shohin(*thinking, "-n", limit // 2, code=1)


@pytest.fixture
def bfcl(tmp_path):
    """Six sums in BFCL's form, which Mame gets right."""
    parameters = {
        "type": "dict",
        "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
        "required": ["a", "b"],
    }
    function = {"name": "add", "description": "Add two integers", "parameters": parameters}
    questions = [
        {"id": f"s_{i}", "question": [[{"role": "user", "content": f"Add {i} and 25."}]], "function": [function]}
        for i in range(3, 9)
    ]
    answers = [{"id": f"s_{i}", "ground_truth": [{"add": {"a": [i], "b": [25]}}]} for i in range(3, 9)]
    (tmp_path / "possible_answer").mkdir()
    for path, lines in (("simple.json", questions), ("possible_answer/simple.json", answers)):
        (tmp_path / path).write_text("\r\n".join(map(json.dumps, lines)))
    return ("--suite", "simple.json")


@pytest.fixture
def tampered(server, mock):
    def through(tamper):
        def reply(body):
            made = server.events(CHAT, body) if body["stream"] else server.json(CHAT, body)
            tamper(made if body["stream"] else made["choices"][0])
            return made

        return mock(reply).url

    return through


def drop_an_argument(choice):
    for call in choice["message"].get("tool_calls", []):
        call["function"]["arguments"] = json.dumps(dict(list(json.loads(call["function"]["arguments"]).items())[1:]))


def test_a_dropped_argument_fails_against_a_baseline_and_on_mame(shohin, server, tampered, bfcl):
    sound = shohin.json("tools", "--url", server.url, *bfcl, *WHOLE)
    assert passed(sound["checks"][1]) == [1] * 6
    url = tampered(drop_an_argument)
    checks = shohin.checks("tools", "--url", url, *bfcl, *WHOLE, "--baseline", sound["id"], code=1)
    assert [check["verdict"] for check in checks.values()] == ["pass", "pass", "fail"]
    assert "add lacks a" in checks["tools.score"]["transcripts"][0]["text"]
    assert (
        "called "
        in shohin.checks("tools", "--url", url, "--suite", "mame", "--cases", 24, *WHOLE, code=1)["tools.score"][
            "reason"
        ]
    )


def first_call(events):
    return next(e for e in events if isinstance(e, dict) and "tool_calls" in e["choices"][0]["delta"])["choices"][0][
        "delta"
    ]["tool_calls"][0]


@pytest.mark.parametrize(
    ("stream", "tamper", "named"),
    [
        ("off", lambda c: c.update(finish_reason="stop"), "finish_reason and tool_calls disagree"),
        ("off", lambda c: c["message"]["tool_calls"][0]["function"].update(arguments='{"a'), "not a JSON object"),
        ("off", lambda c: c["message"]["tool_calls"][0].pop("id"), "no id of its own"),
        (
            "off",
            lambda c: c.update(finish_reason="stop", message={"role": "assistant", "content": "<tool_call>"}),
            "markup",
        ),
        ("on", lambda events: events.pop(), "[DONE]"),
        ("on", lambda events: first_call(events).update(index=1), "leaves a gap"),
    ],
)
def test_a_protocol_fault_fails_and_is_named(shohin, tampered, bfcl, tmp_path, stream, tamper, named):
    checks = shohin.checks(
        "tools", "--url", tampered(tamper), *bfcl, "--cases", 1, "--thinking", "off", "--stream", stream, code=1
    )
    assert named in checks["tools.protocol"]["reason"] and "wrong choices 0 of 1" in checks["tools.score"]["reason"]
    assert sqlite3.connect(tmp_path / "results.db").execute("SELECT count(*) FROM transcripts").fetchone() == (1,)


def test_starvation_is_counted_apart(shohin, server, bfcl):
    unbounded = ("--extra-body", '{"thinking_budget_tokens": -1}', "--thinking", "on", "-n", 4)
    assert (
        "wrong choices 0 of 12 (0 to 24%); starved 12 of 12"
        in shohin.checks("tools", "--url", server.url, *bfcl, *unbounded, code=3)["tools.score"]["reason"]
    )


def test_a_whole_loop_gets_each_calls_own_result(shohin, mock):
    def reply(body):
        results = [message for message in body["messages"] if message["role"] == "tool"]
        cities = [city for city in ("Madrid", "Riga") if "higher temperature" in body["messages"][0]["content"]]
        calls = [
            {
                "id": city,
                "type": "function",
                "function": {"name": "get_weather", "arguments": json.dumps({"city": city})},
            }
            for city in cities
        ]
        said = {"content": next((r["content"] for r in results if r["tool_call_id"] == "Madrid"), "no")}
        message = {"role": "assistant", **({"tool_calls": calls} if calls and not results else said)}
        return {"choices": [{"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}]}

    samples = shohin.checks("tools", "--url", mock(reply).url, *WHOLE)["tools.score"]["samples"]
    loops = [
        sample["subject"].split()[0]
        for sample in samples
        if sample["metric"] == "passed" and sample["value"] and "loop" in sample["subject"]
    ]
    assert loops == ["loop_3"]
