"""`gate`. Its speeds come from scripts and mocks, so that no verdict depends on this machine.

suites/sabotage tries it on the real program and on real faults.
"""

import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from mock_server import echoing, paced
from serving import wait_for

HERE = Path(__file__).parent
FAKE = ("gate", "-m", "any", "-p", 0, "--tools-seconds", 0)
URLS = ("gate", "-n", 4, "--tools-seconds", 0, "--max-pairs", 10, "--budget", 1000)
REPORTS = ("--junit", "j.xml", "--summary", "s.md")


@pytest.fixture
def program(tmp_path):
    def make(name, time=1.0, noise=0.005, counts=None, parity="pass", opening="", sha256="a" * 64, kernels="avx2"):
        conditions = {"model.sha256": sha256, "shohin.commit": f"{name}-commit", "engine.cpu_kernels": kernels}
        counts = {"dispatches": 400} if counts is None else counts
        settings = dict(time=time, noise=noise, counts=counts, parity=parity, opening=opening, conditions=conditions)
        (tmp_path / name).write_text(
            f"#!{sys.executable} -S\nimport sys\nsys.path += {[str(HERE), str(HERE.parent)]}\n"
            f"from fake_shohin import main\nsys.exit(main({settings}, sys.argv[1]))\n"
        )
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return make


def verdicts(checks):
    return {name: check["verdict"] for name, check in checks.items()}


def named(checks, verdict):
    return [name for name, check in checks.items() if check["verdict"] == verdict]


def junit_names(path, element):
    return [case.get("name") for case in ElementTree.parse(path).iter("testcase") if case.find(element) is not None]


@pytest.mark.parametrize(
    ("change", "failing"),
    [
        ({}, None),
        ({"time": 0.5}, None),
        ({"time": 1.1}, "gate.tg"),
        ({"counts": {"dispatches": 420}}, "gate.counts"),
        ({"counts": {}}, "gate.counts"),
        ({"parity": "fail"}, "parity.blocks"),
        ({"parity": "crash"}, "parity"),
        ({"parity": "skipped"}, "parity"),
        ({"opening": "Well, "}, "gate.answers"),
        ({"sha256": "b" * 64}, "gate.model"),
    ],
)
def test_each_kind_of_regression_fails_by_name(shohin, program, tmp_path, change, failing):
    sides = ("--baseline", program("old"), "--candidate", program("new", **change))
    checks = shohin.checks(*FAKE, *sides, *REPORTS, code=1 if failing else 0)
    failed = [failing] if failing else []
    assert (next(iter(checks)), named(checks, "fail")) == ("verify", failed)
    assert ("gate.tg" in checks) == (failing in (None, "gate.tg", "gate.counts"))
    assert junit_names(tmp_path / "j.xml", "failure") == failed
    assert "<why>" not in (tmp_path / "s.md").read_text() and "| parity" in (tmp_path / "s.md").read_text()


def test_the_output_names_both_sides_their_figures_and_what_changed(shohin, program, tmp_path):
    sides = ("--baseline", program("old", noise=0), "--candidate", program("new", 2, noise=0, kernels="portable"))
    lines = shohin(*FAKE, *sides, *REPORTS, code=1).stdout.splitlines()
    assert lines[0].endswith("old (commit old-commit)") and lines[1].endswith("new (commit new-commit)")
    assert lines[2].endswith("commit old-commit -> new-commit; CPU kernels avx2 -> portable")
    first_row = lines[lines.index("") + 2]
    assert first_row.split()[:3] == ["gate.tg", "fail", "any.gguf"]
    assert "baseline 100.0 tokens/s, candidate 50.00 tokens/s: time +100.0%" in first_row
    for text in ((tmp_path / "s.md").read_text(), (tmp_path / "j.xml").read_text()):
        assert "old-commit" in text and "portable" in text and text.index("gate.tg") < text.index("verify")


def test_a_wrong_answer_is_shown_with_its_prompt_and_both_replies(shohin, mock, tmp_path):
    old, new = mock(echoing(paced())), mock(echoing(paced(), "<b>No</b> "))
    out = shohin(*URLS, "--baseline", old.url, "--candidate", new.url, *REPORTS, code=1).stdout
    assert old.url in out and new.url in out
    shown = [
        line.split(maxsplit=1)
        for line in out.splitlines()
        if line.strip().startswith(("prompt:", "baseline:", "candidate:"))
    ]
    assert shown[:3] == [["prompt:", "Hi"], ["baseline:", "Hi"], ["candidate:", "<b>No</b> Hi"]]
    assert "<b>No</b> Hi" in ElementTree.parse(tmp_path / "j.xml").find(".//failure").text
    assert "\\<b\\>No\\</b\\> Hi" in (tmp_path / "s.md").read_text()


def test_a_pass_names_what_was_left_out(shohin, program):
    out = shohin(*FAKE, "-n", 0, "--baseline", program("old"), "--candidate", program("new")).stdout
    assert "Verdict: pass, without verify, without tools, without gate.speed" in out
    established, rest = out.split("This pass established that:")[1].split("It did not establish that:")
    assert "the baseline's answers" in established and "speed" not in established
    assert "tool calls" in rest and "within the budget (gate.speed was skipped)" in rest


def test_a_candidate_that_stops_after_one_token_has_a_failed_row_for_decoding(shohin, mock):
    whole, short = mock(echoing(paced(0.002, 0.002))), mock(echoing(paced(0.002, max_output=1)))
    checks = shohin.checks(*URLS, "--baseline", whole.url, "--candidate", short.url, "--accept", "no excuse", code=1)
    assert "the candidate stopped after 1 of" in checks["gate.tpot"]["reason"]
    assert named(shohin.checks(*URLS, "--baseline", short.url, "--candidate", short.url, code=3), "inconclusive") == [
        "gate.tpot"
    ]


def test_a_baseline_that_does_not_answer_proves_nothing(shohin, mock):
    broken = mock(lambda body: {"error": {"message": "broken"}})
    for candidate in (broken, mock(echoing(paced()))):
        checks = shohin.checks(*URLS, "-p", 0, "-n", 0, "--baseline", broken.url, "--candidate", candidate.url, code=3)
        assert "the baseline did not answer" in checks["gate.answers"]["reason"]


def test_too_much_noise_is_inconclusive_with_the_exit_code_that_the_user_chooses(shohin, mock, tmp_path):
    # The candidate takes turns at half and at twice the time.
    old = mock(echoing(paced(0.02)))
    new = mock(echoing(lambda body: paced(0.01 * 4 ** (len(new.requests) % 2))(body)))
    flags = ("gate", "--baseline", old.url, "--candidate", new.url, "-n", 1, "--tools-seconds", 0, "--max-pairs", 10)
    assert shohin.checks(*flags, *REPORTS, code=3)["gate.ttft"]["coverage"].startswith("10 pairs")
    assert junit_names(tmp_path / "j.xml", "failure") == ["gate.ttft"]
    shohin(*flags, "--inconclusive", "pass", *REPORTS)
    assert junit_names(tmp_path / "j.xml", "failure") == []
    shohin(*flags, "--inconclusive", "fail", code=1)


@pytest.fixture
def history(shohin, program):
    def gate(*flags, code, **change):
        return shohin.checks(*FAKE, "--candidate", program("new", **change), "--max-pairs", 10, *flags, code=code)

    return gate


def test_history_starts_without_a_baseline_and_moves_on_by_accept(history):
    assert named(history(code=3), "inconclusive") == ["gate.answers", "gate.tg"]
    history(time=1.06, code=0)
    history(time=1.12, code=1)
    assert history("--accept", "a wider kernel", time=1.3, code=0)["gate.tg"]["reason"].endswith(
        "accepted: a wider kernel"
    )
    history(time=1.3, code=0)


def test_a_changed_model_fails_against_history_until_it_is_accepted(shohin, history):
    changed = {"sha256": "b" * 64, "opening": "Well, "}
    history(code=3)
    for flags in ((), ("--accept", "only about speed")):
        assert named(history(*flags, **changed, code=1), "fail") == ["gate.model", "gate.answers"]
    history("--accept-model", "retrained", **changed, code=0)
    assert shohin.json("runs", 4)["conditions"]["gate.accepted_model"] == "retrained"
    assert "a change in gate.answers was accepted" in shohin("runs", 4).stdout
    history(**changed, code=0)
    assert named(history(sha256="b" * 64, code=1), "fail") == ["gate.answers"]


def test_a_baseline_of_an_earlier_release_keeps_its_speed_and_gets_answers(history, tmp_path):
    history(code=3)
    with closing(sqlite3.connect(tmp_path / "results.db")) as database, database:
        database.execute("DELETE FROM conditions WHERE name LIKE 'gate.keeps%' OR name LIKE 'gate.checked%'")
        database.execute("DELETE FROM transcripts")
    assert named(history(sha256="b" * 64, code=1), "fail") == ["gate.model"]
    assert named(history(time=1.08, code=3), "inconclusive") == ["gate.answers"]
    assert named(history(time=1.16, code=1), "fail") == ["gate.tg"]
    assert named(history(opening="Well, ", code=1), "fail") == ["gate.answers"]


def test_a_pin_refuses_another_file_before_any_other_work(shohin, program, mock, tmp_path):
    sides = ("--baseline", program("old"), "--candidate", program("new"), "-n", 0)
    assert verdicts(shohin.checks(*FAKE, *sides, "--sha256", "a" * 64))["verify"] == "pass"
    (tmp_path / "SUMS").write_text(f"{'c' * 64}  other.gguf\n")
    for pin in (("--sha256", "b" * 64), ("--manifest", "SUMS")):
        assert verdicts(shohin.checks(*FAKE, *sides, *pin, code=1)) == {"verify": "fail", "gate.speed": "skipped"}
    url = mock(echoing(paced())).url
    assert "--checkpoint" in shohin.refusal(*URLS, "--baseline", url, "--candidate", url, "--sha256", "a" * 64)


def test_a_calibrated_budget_is_used_afterwards(shohin, program):
    new = (*FAKE, "--candidate", program("new", 1.04, noise=0.001))
    pair = (*new, "--baseline", program("old", noise=0.001))
    shohin(*pair)
    shohin(*new, "--calibrate", "--max-pairs", 10)
    assert "budget of 2.0%" in shohin.checks(*pair, code=1)["gate.tg"]["reason"]


def test_a_budget_too_wide_to_be_useful_is_refused_and_never_used(shohin, program, tmp_path):
    noisy = (*FAKE, "--candidate", program("new", noise=0.95), "--calibrate", "--accept", "no excuse")
    assert "is not used" in shohin.checks(*noisy, code=1)["gate.calibration"]["reason"]
    # An earlier release stored such a budget as a pass.
    with closing(sqlite3.connect(tmp_path / "results.db")) as database, database:
        database.execute("UPDATE runs SET verdict = 'pass'")
    checks = shohin.checks(*FAKE, "--candidate", program("new", 1.12), "--baseline", program("old"), code=1)
    assert "budget of 5.0%" in checks["gate.tg"]["reason"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--baseline", "absent"), "cannot start absent"),
        (("--baseline", "true"), "true verify gave no result"),
        (("--baseline", ""), "--baseline is empty"),
        (("--sha256", ""), "--sha256 is empty"),
        (("--db", "/dev/null/results.db"), "results database"),
        (("--no-such-flag",), "no-such-flag"),
        (("--max-pairs", 1), "--max-pairs"),
    ],
)
def test_a_mistake_shows_before_any_work_and_in_both_reports(shohin, tmp_path, flags, cause):
    (tmp_path / "j.xml").write_text("an earlier pass")
    result = shohin("gate", *REPORTS, *flags, code=2)
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1
    assert cause in ElementTree.parse(tmp_path / "j.xml").find(".//error").get("message")
    assert (tmp_path / "s.md").read_text().startswith("### shohin gate: could not run")


def test_a_gate_that_is_stopped_leaves_no_server_and_no_earlier_pass(shohin, program, tmp_path):
    (tmp_path / "j.xml").write_text("an earlier pass")
    slow = tmp_path / "slow"
    slow.write_text(
        f'#!/usr/bin/env bash\n[[ $1 == serve ]] || exec {program("old")} "$@"\n'
        "trap 'touch ended; exit' TERM\ntouch started\nfor _ in {1..600}; do sleep 0.1; done\n"
    )
    slow.chmod(0o755)
    (tmp_path / "temporary").mkdir()
    sides = ("--baseline", slow, "--candidate", program("new"))
    job = shohin.start(*FAKE, *sides, *REPORTS, env={"TMPDIR": str(tmp_path / "temporary")})
    wait_for((tmp_path / "started").exists)
    job.send_signal(signal.SIGTERM)
    job.communicate()
    wait_for((tmp_path / "ended").exists, 20)
    assert junit_names(tmp_path / "j.xml", "error") == ["gate"]
    assert list((tmp_path / "temporary").iterdir()) == []


def test_a_crash_is_seen_even_if_the_parent_ignores_sigchld(shohin, program):
    sides = ("--baseline", program("old"), "--candidate", program("new", parity="crash"))
    assert "signal 6" in shohin.behind("trap '' CHLD; exec").checks(*FAKE, *sides, code=1)["parity"]["reason"]
