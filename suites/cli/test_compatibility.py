"""The names under the compatibility promise, which compatibility.txt lists.

Each test collects the names that the program really produces and requires every pinned name to be among them, so a new
name passes and a removed or respelled one fails. suites/unit/generator_test.cpp pins the public headers.
"""

import json
import os
import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from mock_server import paced
from serving import ADD, CHAT, user

CPU = ("--backend", "cpu", "-t", 1)
SHORT_BENCH = ("-p", 8, "-n", 4, "-r", 1)


def pinned(section):
    """The groups of one section of compatibility.txt, each with its names."""
    groups = defaultdict(set)
    for line in Path(__file__).with_name("compatibility.txt").read_text().splitlines():
        if line.startswith("["):
            current, _, group = line.strip("[]").partition(": ")
        elif line and not line.startswith("#") and current == section:
            groups[group] |= set(line.split(" | "))
    assert groups
    return groups


def assert_kept(section, found):
    lost = {group: sorted(names - set(found.get(group, ()))) for group, names in pinned(section).items()}
    assert {group: names for group, names in lost.items() if names} == {}


def key_paths(value, prefix=""):
    """The path of every key in a JSON value, such as "checks[].name"."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix + "[]")}
    if not isinstance(value, dict):
        return set()
    members = {f"{prefix}.{key}".removeprefix("."): member for key, member in value.items()}
    return set(members).union(*(key_paths(member, path) for path, member in members.items()))


def test_commands_keep_their_flags_and_variables(shohin):
    found = {}
    for command in re.findall(r"^  ([a-z]+)  ", shohin("--help").stdout, re.MULTILINE):
        text = shohin(command, "--help").stdout
        declared = re.findall(r"^ {2,10}(-[\w-]+(?:\{\w+\})?(?:, +-[\w-]+(?:\{\w+\})?)*)", text, re.MULTILINE)
        found[command] = re.findall(r"-[\w-]+", " ".join(declared)) + re.findall(r"\(Env:(\w+)\)", text)
    assert_kept("flags", found)


def test_flags_that_the_help_does_not_list_are_still_accepted(shohin):
    def accepts(command, flag):
        # The last argument makes parsing fail, so nothing runs. The refusal lists every flag that is unknown.
        refusal = shohin.refusal(command, flag, 1, "--no-such-flag")
        return "--no-such-flag" not in refusal or flag not in refusal.split(";")[0].split()

    assert not accepts("serve", "--unknown") and not accepts("serve", "-zz")
    groups = pinned("unlisted flags").items()
    assert_kept("unlisted flags", {command: [f for f in flags if accepts(command, f)] for command, flags in groups})


def test_commands_keep_their_json_keys(shohin):
    found = {
        "inspect": shohin.json("inspect", "-m", "mame2", *CPU),
        "inspect --header": dict.fromkeys(shohin.json("inspect", "--header")),
        "devices": shohin.json("devices"),
        "pull --list": shohin.json("pull", "--list"),
        "synth": shohin.json("synth", "tiny.gguf", "--shape", "tiny", "--layers", 1),
        "complete": shohin.json("complete", "-p", "Hi", "-n", 2, *CPU),
        "logits": shohin.json("logits", "--tokens", "1,2", "--out", "logits.npy", *CPU),
        "bench -o json": json.loads(shohin("bench", *CPU, *SHORT_BENCH, "-o", "json").stdout),
        "runs": shohin.json("runs"),
        "compare": shohin.json("compare", 1),
        "compare --claims": shohin.json("compare", "--claims", "orin"),
        "report": shohin.json("report"),
        "merge": shohin.json("merge", "results.db", "--db", "merged.db"),
    }
    assert_kept("json", {command: key_paths(value) for command, value in found.items()})


def test_runs_keep_their_checks_metrics_conditions_and_columns(shohin, mock, tmp_path):
    def run(*arguments):
        """The verdict does not matter here, and a busy machine can make it inconclusive."""
        out, err = shohin.start(*arguments, "--json").communicate()
        assert out, err
        return json.loads(out)

    url = mock(paced()).url
    text = ("--perplexity", "--chunk", 16, "--chunks", 1)
    first = run("check", *CPU, "-b", 16, "--tokens", 4, "--tools-seconds", 0, *SHORT_BENCH)
    run("parity", *CPU, *text, "--kl-divergence-base", "base")
    run("parity", *CPU, "--kl-divergence-base", "base", "--kl-divergence")
    run("parity", *CPU, "--long", 16)
    tools = ("tools", *CPU, "--cases", 1, "--thinking", "off", "--stream", "off")
    run(*tools, "--sweep", "--baseline", run(*tools)["id"])
    run("load", *CPU, "-p", 64, "-n", 4, "-r", 1, "--cached", 1, "--rate", 50, "--streams", 1)
    run("gate", "--baseline", url, "--candidate", url, "-n", 2, "--tools-seconds", 0, "--max-pairs", 10)

    found = defaultdict(set)
    found["keys"] = key_paths(first | {"conditions": {}})
    found["export as CSV"] = shohin("export").stdout.removeprefix("\ufeff").splitlines()[0].split(",")
    for stored in shohin.json("export"):
        found["conditions"] |= stored["conditions"].keys()
        for check in stored["checks"]:
            found["checks"].add(check["name"])
            found[f"metrics of {check['name']}"] |= {f"{s['metric']} ({s['unit']})" for s in check["samples"]}
    with closing(sqlite3.connect(tmp_path / "results.db")) as database:
        for kind, name in database.execute("SELECT type, name FROM sqlite_master WHERE type != 'index'").fetchall():
            found[f"{kind} {name}"] = [column[1] for column in database.execute(f"PRAGMA table_info({name})")]
    assert_kept("runs", found)


def test_the_server_keeps_its_routes_keys_and_prometheus_names(shohin):
    server = shohin.serve(*CPU, "--no-self-check")
    question = "What is 2 plus 3? Use the tool."
    chat = {"messages": user(question), "tools": [{"type": "function", "function": ADD}], "tool_choice": "required"}
    scored = {"messages": user("Hi"), "logprobs": True, "top_logprobs": 1}
    response = {"input": question, "tools": [{"type": "function", **ADD}], "tool_choice": "required"}
    posts = {
        CHAT: [chat, scored],
        "/v1/completions": [{"prompt": "Hi", "max_tokens": 2, "logprobs": 1}],
        "/v1/responses": [response, {"input": "Hi"}],
    }
    found = defaultdict(set)
    for path, bodies in posts.items():
        for body in (body | {"temperature": 0} for body in bodies):
            events = server.events(path, body | {"stream_options": {"include_usage": True}})
            events = [event for event in events if isinstance(event, dict)]
            found[path] |= key_paths(server.json(path, body))
            found[f"{path}, streamed"] |= {path for event in events for path in key_paths(event)}
            found["event types"] |= {event["type"] for event in events if "type" in event}
    found["/tokenize"] = key_paths(server.json("/tokenize", {"content": "Hi", "with_pieces": True}))
    found["/detokenize"] = key_paths(server.json("/detokenize", {"tokens": [5]}))
    found["/apply-template"] = key_paths(server.json("/apply-template", {"messages": user("Hi")}))
    found["an error"] = key_paths(server.json(CHAT, {}, status=400))
    for path in ("/v1/models", "/health", "/props"):
        found[path] = key_paths(server.json(path))
    for path in pinned("server")["routes"]:
        with server.open(path) as reply:
            found["routes"] |= {path} if reply.status != 404 else set()
    with server.open("/metrics") as reply:
        lines = reply.read().decode().splitlines()
    found["/metrics"] = {re.sub(r'="[^"]*"', "", line.split()[0]) for line in lines if not line.startswith("#")}
    assert_kept("server", found)


@pytest.mark.skipif("SHOHIN_REQUIRE_VULKAN" not in os.environ, reason="it needs the Vulkan device that ci/test sets up")
def test_the_gpu_keeps_its_tuning_keys_and_profile_subjects(shohin, tmp_path):
    shohin("synth", "tiny.gguf", "--shape", "tiny", "--layers", 4)
    flags = ("-m", "tiny.gguf", "--backend", "vulkan", "--gpu-kernels", "dot")
    # A matmul whose key or tile configuration were spelt anew would be measured again, and its line would change.
    kept = pinned("gpu")["lines of a tuning file"]
    (tmp_path / "tuning.txt").write_text("".join(f"{line}\n" for line in kept))
    shohin("inspect", *flags, "--place", "auto", "--gpu-tuning", "tuning.txt")
    profile = shohin.checks("bench", *flags, "--gpu-tuning", "off", "-p", 0, "-n", 1, "-r", 1, "--profile")
    samples = profile["profile.tg1"]["samples"]
    lines = (tmp_path / "tuning.txt").read_text().splitlines()
    assert {line for line in lines if ", batch " in line} == kept
    found = {
        "lines of a tuning file": lines,
        "tuning keys of --place auto": {re.sub(r" (on|to) .*", r" \1 DEVICE", line) for line in lines},
        "profile metrics": {f"{sample['metric']} ({sample['unit']})" for sample in samples},
        "profile subjects": {sample["subject"] for sample in samples},
        "devices --json": key_paths(shohin.json("devices")["gpus"]),
    }
    assert_kept("gpu", found)


def test_names_that_no_quick_run_produces_are_still_in_the_program(shohin):
    """These need other hardware, a download or a failure, so this only looks for their text in the executable."""
    program = Path(shohin.program).read_bytes()
    groups = pinned("text").items()
    assert_kept("text", {group: [name for name in names if name.encode() in program] for group, names in groups})
