"""A pass needs evidence, says what it covers, and costs the user no file."""

import hashlib
import json
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from xml.etree import ElementTree

import pytest
from mock_server import chunk
from model_file import ModelFile
from serving import wait_for

CPU = ("--backend", "cpu", "-t", 1)
QUICK = (*CPU, "-b", 24, "--tokens", 4, "-p", 0, "-n", 2, "-r", 1)
LAMP = {"id": "1", "type": "function", "function": {"name": "set_lamp", "arguments": '{"state": "on"}'}}


def talker(obeys_tool_choice=True, sees_tools=True):
    """A model that never chooses to call a tool."""

    def reply(body):
        calls = obeys_tool_choice and body.get("tool_choice") == "required"
        message = {"role": "assistant", **({"tool_calls": [LAMP]} if calls else {"content": "No."})}
        if body.get("stream"):
            return [chunk(message), chunk({}, "stop"), "[DONE]"]
        usage = {"prompt_tokens": 50 if sees_tools and "tools" in body else 10}
        return {"choices": [{"message": message, "finish_reason": "tool_calls" if calls else "stop"}], "usage": usage}

    return reply


def test_a_score_that_nothing_judges_reads_measured_and_is_stored_as_a_pass(shohin, mock):
    out = shohin("tools", "--url", mock(talker()).url, "--cases", 3).stdout
    rows = {line.split()[0]: line.split()[1] for line in out.splitlines() if line.startswith("tools.")}
    assert rows == {"tools.protocol": "pass", "tools.score": "measured"}
    assert "the right tool calls (tools.score is measured, not judged)" in out.split("It did not establish")[1]
    assert [check["verdict"] for check in shohin.json("runs", 1)["checks"]] == ["pass", "pass"]


def test_a_benchmark_is_measured_for_people_and_a_pass_for_programs(shohin):
    assert shohin("bench", *CPU, "-p", 0, "-n", 2, "-r", 1).stdout.endswith("Verdict: measured\n")
    assert "measured" in shohin("runs").stdout and shohin.json("runs", 1)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("habits", "code", "cause"),
    [({"obeys_tool_choice": False}, 3, "no reply had a tool call"), ({"sees_tools": False}, 1, "template drops them")],
)
def test_tools_needs_to_see_a_call(shohin, mock, habits, code, cause):
    checks = shohin.checks("tools", "--url", mock(talker(**habits)).url, "--cases", 2, code=code)
    assert cause in checks["tools.protocol"]["reason"]


@pytest.mark.parametrize(("flags", "cause"), [(("-n", 1), "no trial reached an answer"), (("-c", 64), "do not fit")])
def test_tools_is_inconclusive_if_no_trial_gets_to_an_answer(shohin, flags, cause):
    checks = shohin.checks("tools", *CPU, "--suite", "shohin", "--cases", 2, *flags, code=3)
    assert all(check["verdict"] == "inconclusive" and cause in check["reason"] for check in checks.values())


@pytest.mark.parametrize("exists", [False, True])
def test_a_baseline_run_without_a_database_makes_none(shohin, tmp_path, exists):
    if exists:
        (tmp_path / "results.db").touch()
    assert "there is no results database" in shohin.refusal("tools", "--baseline", 1)
    assert [path.stat().st_size for path in tmp_path.iterdir()] == ([0] if exists else [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit of address space")
def test_tools_runs_in_little_address_space(shohin):
    shohin.behind("ulimit -s 8192 -v 3000000; exec")("tools", *CPU, "--cases", 1)


def test_check_writes_reports_and_says_what_its_pass_covers(shohin, tmp_path):
    out = shohin("check", *QUICK, "--tools-seconds", 0, "--junit", "j.xml", "--summary", "s.md").stdout
    established, rest = out.split("Verdict: pass, without tools\n")[1].split("It did not establish that:")
    assert "SHA-256" in established and "scalar reference" in established and "tool calls" not in established
    assert "tool calls reach the client well-formed (tools was skipped)" in rest and "speed" in rest
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("skipped") == "1"
    assert "| bench.tg2 | measured |" in (tmp_path / "s.md").read_text()


@pytest.mark.parametrize("command", [("check", "-m", "absent.gguf"), ("lab", "absent.json")])
def test_reports_are_written_on_exit_code_2(shohin, tmp_path, command):
    shohin.refusal(*command, "--junit", "j.xml", "--summary", "s.md")
    assert "absent" in ElementTree.parse(tmp_path / "j.xml").find(".//error").get("message")
    assert "absent" in (tmp_path / "s.md").read_text()


def test_perplexity_fails_a_full_vocabulary_model_that_predicts_nothing(shohin, tmp_path):
    shohin("synth", "random.gguf", "--shape", "1.7b", "--layers", 1)
    file = ModelFile(tmp_path / "random.gguf")
    file.replace_text("shohin.synthetic", "shohin.something")
    checks = shohin.checks("check", "-m", file.save(tmp_path / "unmarked.gguf"), *QUICK, "--tokens", 2, code=1)
    assert [name for name, check in checks.items() if check["verdict"] == "fail"] == ["model.perplexity"]
    assert checks["model.perplexity"]["samples"][0]["value"] > 100_000


@pytest.mark.parametrize("victim", ["other.db", "model.gguf"])
@pytest.mark.parametrize(
    "command",
    [("export", "-o"), ("report", "-o"), ("logits", "--tokens", 1, "-o"), ("check", "--junit"), ("gate", "--summary")],
)
def test_no_output_replaces_a_database_or_a_model(shohin, mame, tmp_path, command, victim):
    shohin("verify")
    shutil.copy(tmp_path / "results.db" if victim == "other.db" else mame / "mame-Q1_0.gguf", tmp_path / victim)
    before = (tmp_path / victim).read_bytes()
    assert "so it is not written to" in shohin.refusal(*command, victim)
    assert (tmp_path / victim).read_bytes() == before


def test_a_report_does_not_take_the_place_of_a_database_that_is_yet_to_be_made(shohin, tmp_path):
    assert "is the database itself" in shohin.refusal("check", "--db", "new.db", "--junit", "./new.db")
    assert not (tmp_path / "new.db").exists()


def test_a_kl_base_is_replaced_only_on_request(shohin, tmp_path):
    write = ("parity", *CPU, "--kl-divergence-base", "base", "--chunk", 8, "--chunks", 1)
    shohin(*write)
    before = (tmp_path / "base").read_bytes()
    assert "add --kl-divergence to compare" in shohin.refusal(*write, "-m", "mame2")
    assert (tmp_path / "base").read_bytes() == before
    shohin(*write, "-m", "mame2", "--force")
    assert (tmp_path / "base").read_bytes() != before


def test_a_lab_cannot_run_twice_at_once_and_resumes_by_name(shohin, mame, tmp_path):
    (tmp_path / "mame-Q1_0.gguf").write_bytes(b"damaged")
    suite = {"models": ["mame", "mame2", "mame-Q1_0.gguf"], "checks": "verify", "require": {"cool_down_seconds": 1}}
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    first = shohin.start("lab", "suite.json")
    next(line for line in first.stderr if b"entry 2 of 3" in line)
    first.send_signal(signal.SIGSTOP)
    assert "another lab run" in shohin.refusal("lab", "suite.json")
    first.kill()
    first.communicate()
    # Two starts of an earlier release stored entries twice.
    with closing(sqlite3.connect(tmp_path / "results.db")) as database, database:
        insert = "INSERT INTO checks (run_id, name, verdict, reason, coverage) VALUES (1, ?, 'pass', '', '')"
        database.executemany(insert, [("lab.verify mame",)] * 2)
    checks = shohin.checks("lab", "suite.json", "--junit", "j.xml", code=1)
    assert [check["verdict"] for check in checks.values()] == ["pass", "pass", "fail"]
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("failures") == "1"


def test_serve_shows_its_identity_and_warns_of_a_listed_name_with_another_hash(shohin, mame, tmp_path):
    file = ModelFile(mame / "mame-Q1_0.gguf")
    file.data[-100] ^= 1
    digest = hashlib.sha256(file.data).hexdigest()
    path = file.save(tmp_path / "mame-Q1_0.gguf")
    server = shohin.serve("-m", path, *CPU)
    wait_for(lambda: "may be damaged" in server.log)
    props = server.json("/props")
    assert (props["identity"]["verdict"], props["identity"]["sha256"]) == ("fail", digest)
    assert props["conditions"]["model.sha256"] == digest and "hash" in server.json("/health")["warning"]
    assert "is not that of --checkpoint" in shohin.refusal(
        "tools", "--url", server.url, "--checkpoint", mame / path.name
    )

    (tmp_path / "SUMS").write_text(f"{digest}  {path.name}\n")
    pinned = shohin.serve("-m", path, *CPU, "--manifest", "SUMS")
    assert pinned.json("/props")["identity"]["verdict"] == "pass" and pinned.json("/health") == {"status": "ok"}
    assert "is not the pinned file" in shohin("serve", "-m", "mame2", "--port", 0, "--manifest", "SUMS", code=1).stderr
