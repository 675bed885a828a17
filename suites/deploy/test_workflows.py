"""The workflows' own shell steps, on Mame."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

from workflow import Workflow

QUICK_SUITE = {"name": "quick", "models": "mame", "placements": "--backend cpu -t 1", "checks": "bench"}
QUICK_SUITE["flags"] = {"bench": "-p 0 -n 4 -r 1"}


def test_the_gate_passes_and_keeps_its_results(shohin, tmp_path):
    gate = Workflow("github-gate.yml", tmp_path, shohin.program)
    # Nothing is timed, so that no noise decides the verdict.
    gate.env["GATE_FLAGS"] += " -m mame -p 0 -n 0 --tools-seconds 0"
    gate.env["ENGINE_FLAGS"] += " -t 1"
    assert gate.run_job("gate"), gate.log
    kept = gate.artifacts / "shohin-gate"
    names = {case.get("name") for case in ElementTree.parse(kept / "gate.xml").iter("testcase")}
    assert {"verify", "parity.blocks", "gate.answers", "gate.speed"} <= names
    assert "gate.answers" in gate.summary.read_text()
    assert "gate" in shohin("runs", "--db", kept / "gate.db").stdout


def test_a_gate_that_does_not_pass_fails_the_job(shohin, tmp_path):
    gate = Workflow("github-gate.yml", tmp_path, shohin.program)
    gate.env["GATE_FLAGS"] += " -m absent.gguf"
    assert not gate.run_job("gate")
    assert "absent.gguf" in gate.log and "absent.gguf" in gate.summary.read_text()
    assert "absent.gguf" in (gate.artifacts / "shohin-gate" / "gate.xml").read_text()


def test_the_databases_of_the_matrix_are_merged_even_if_a_machine_fails(shohin, tmp_path):
    lab = Workflow("github-lab.yml", tmp_path, shohin.program, QUICK_SUITE)
    jetson, mac = lab.definition["jobs"]["lab"]["strategy"]["matrix"]["include"]
    assert lab.run_job("lab", jetson), lab.log
    lab.suite = QUICK_SUITE | {"models": ["mame", "absent.gguf"]}
    assert not lab.run_job("lab", mac), lab.log
    assert lab.definition["jobs"]["merge"]["if"] == "${{ !cancelled() }}"
    assert lab.run_job("merge"), lab.log

    kept = lab.artifacts / "shohin-lab"
    with closing(sqlite3.connect(kept / "lab.db")) as database:
        speeds = database.execute("SELECT machine FROM speeds WHERE tokens_a_second > 0 ORDER BY 1").fetchall()
        labs = database.execute("SELECT machine, label, run_verdict FROM run_facts WHERE command = 'lab' ORDER BY 1")
        assert labs.fetchall() == [("jetson", "jetson, run 7", "pass"), ("mac", "mac, run 7", "inconclusive")]
    assert speeds == [("jetson",), ("mac",)]
    for text in ((kept / "report.html").read_text(), lab.summary.read_text()):
        assert "jetson" in text and "mac" in text
