"""`gate`. Its speeds come from scripts and mocks, so that no verdict depends on this machine."""

import json
import sys
from xml.etree import ElementTree

import pytest
from mock_server import paced

PROGRAM = """#!{python} -S
import json, os, random, sys
made = json.load(open(sys.argv[0] + ".json"))
check = lambda name, verdict, *samples: dict(name=name, verdict=verdict, reason="<why>|", coverage="",
    samples=[dict(metric=metric, subject="", value=value, unit="", limit=None) for metric, value in samples])
if made["parity"] == "crash":
    os.abort()
rate = 100 / made["time"] * random.uniform(1 - made["noise"], 1 + made["noise"])
checks = [check("bench.tg32", "pass", ("tg", rate)), check("bench.counts", "pass", ("dispatches", made["dispatches"]))]
conditions = {{"machine.id": "m", "model.sha256": "s", "model.bytes": "4000000000"}}
checks = checks if sys.argv[1] == "bench" else [check(sys.argv[1], made["parity"])]
print(json.dumps(dict(conditions=conditions, checks=checks)))
"""


@pytest.fixture
def program(tmp_path):
    def make(name, time=1.0, noise=0.005, dispatches=400, parity="pass"):
        (tmp_path / name).write_text(PROGRAM.format(python=sys.executable))
        (tmp_path / name).chmod(0o755)
        (tmp_path / f"{name}.json").write_text(
            json.dumps({"time": time, "noise": noise, "dispatches": dispatches, "parity": parity})
        )
        return tmp_path / name

    return make


def verdicts(checks):
    return {name: check["verdict"] for name, check in checks.items()}


@pytest.mark.parametrize(
    ("change", "failing"),
    [
        ({}, None),
        ({"time": 0.5}, None),
        ({"time": 1.1}, "gate.tg"),
        ({"dispatches": 420}, "gate.counts"),
        ({"parity": "fail"}, "parity"),
        ({"parity": "crash"}, "parity"),
    ],
)
def test_each_kind_of_regression_fails_by_name(shohin, program, tmp_path, change, failing):
    flags = (
        "-m",
        "any",
        "--baseline",
        program("old"),
        "--candidate",
        program("new", **change),
        "--junit",
        "j.xml",
        "--summary",
        "s.md",
    )
    checks = verdicts(shohin.checks("gate", *flags, code=1 if failing else 0))
    failed = [failing] if failing else []
    assert [name for name, verdict in checks.items() if verdict == "fail"] == failed
    assert ("gate.tg" in checks) == (failing != "parity")
    cases = ElementTree.parse(tmp_path / "j.xml").iter("testcase")
    assert [case.get("name") for case in cases if case.find("failure") is not None] == failed
    assert "<why>" not in (tmp_path / "s.md").read_text() and "| parity |" in (tmp_path / "s.md").read_text()


def test_too_much_noise_is_inconclusive_with_the_exit_code_that_the_user_chooses(shohin, mock):
    # The candidate takes turns at half and at twice the time.
    old = mock(paced(0.02))
    new = mock(lambda body: paced(0.01 * 4 ** (len(new.requests) % 2))(body))
    flags = ("gate", "--baseline", old.url, "--candidate", new.url, "-n", 1, "--tools-seconds", 0, "--max-pairs", 10)
    assert shohin.checks(*flags, code=3)["gate.ttft"]["coverage"].startswith("10 pairs")
    shohin(*flags, "--inconclusive", "pass")
    shohin(*flags, "--inconclusive", "fail", code=1)


def test_history_starts_without_a_baseline_and_moves_on_by_accept(shohin, program):
    def gate(time, *flags, code):
        return shohin.checks(
            "gate", "-m", "any", "--candidate", program("new", time), "--max-pairs", 10, *flags, code=code
        )["gate.tg"]

    assert "no baseline" in gate(1, code=3)["reason"]
    gate(1.06, code=0)
    gate(1.12, code=1)
    assert gate(1.3, "--accept", "a wider kernel", code=0)["reason"].endswith("accepted: a wider kernel")
    gate(1.3, code=0)


def test_a_calibrated_budget_is_used_afterwards(shohin, program):
    new = ("gate", "-m", "any", "--candidate", program("new", 1.04, noise=0.001))
    pair = (*new, "--baseline", program("old", noise=0.001))
    shohin(*pair)
    shohin(*new, "--calibrate", "--max-pairs", 10)
    assert "budget of 2.0%" in shohin.checks(*pair, code=1)["gate.tg"]["reason"]


def test_the_real_program_is_checked_and_counted_and_a_small_model_is_not_timed(shohin):
    flags = (
        "-m",
        "mame",
        "--baseline",
        shohin.program,
        "-p",
        0,
        "-n",
        4,
        "--tools-seconds",
        2,
        "--",
        "--backend",
        "cpu",
        "-b",
        24,
    )
    checks = {c["name"]: c for c in json.loads(shohin("gate", "--json", *flags, code=3).stdout)["checks"]}
    assert {verdicts(checks)[name] for name in ("parity.blocks", "tools.score", "gate.counts")} == {"pass"}
    assert [sample["value"] > 0 for sample in checks["gate.counts"]["samples"]] == [True] * 3
    assert "may fit in the cache" in checks["gate.speed"]["reason"]
