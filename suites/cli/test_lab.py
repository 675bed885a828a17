"""`lab`. The machine's habits come from commands that the tests put on the PATH."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest
from serving import free_port

QUICK = {"bench": "-p 0 -n 4 -r 1", "load": ["-p", 40, "-n", 4, "-r", 1, "--cached", 0]}


@pytest.fixture
def suite(tmp_path):
    def write(**fields):
        (tmp_path / "suite.json").write_text(json.dumps({"name": "nightly", "flags": QUICK, **fields}))
        return ("lab", "suite.json")

    return write


@pytest.fixture
def mac(tmp_path):
    def pretend(source, thermal_level):
        said = {
            "pmset": f"Now drawing from '{source}'; lowpowermode 0",
            "notifyutil": f"com.apple.system.thermalpressurelevel {thermal_level}",
        }
        for name, text in said.items():
            (tmp_path / name).write_text(f'#!/bin/sh\necho "{text}"\n')
            (tmp_path / name).chmod(0o755)
        return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    return pretend


def test_an_entry_that_does_not_fit_or_is_killed_is_recorded_and_the_run_goes_on(shohin, suite):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    servers = [
        {"runtime": "doomed", "url": url, "start": ["sh", "-c", "kill -9 $$"]},
        {
            "runtime": "other",
            "url": url,
            "start": [str(shohin.program), "serve", "--backend", "cpu", "--port", port],
            "stop": "touch stopped",
        },
    ]
    command = suite(
        models=["mame"], placements=["--backend cpu"], depths=[9000, 16.0], checks=["Bench", "verify"], servers=servers
    )
    checks = shohin.json(*command, code=3)["checks"]
    assert [check["verdict"] for check in checks] == ["pass", "inconclusive", "pass", "inconclusive", "pass"]
    assert "need a context of 9004" in checks[1]["reason"] and "killed by signal 9" in checks[3]["reason"]
    assert [(run["command"], run["label"]) for run in shohin.json("runs")][:3] == [
        (name, "nightly") for name in ("load", "bench", "verify")
    ]
    assert (shohin.folder / "stopped").exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_an_interrupted_run_resumes(shohin, suite):
    command = suite(models=["mame", "mame2"], checks="verify", require={"cool_down_seconds": 600})
    first = shohin.start(*command)
    next(line for line in first.stderr if b"entry 2 of 2" in line)
    first.send_signal(signal.SIGINT)
    assert b"interrupted" in first.communicate()[1]
    run = shohin.json(*command)
    assert (run["id"], len(run["checks"]), len(shohin.json("runs"))) == (1, 2, 3)


def test_requirements_hold_and_throttled_samples_are_marked(shohin, suite, mac):
    command = suite(
        models="mame", placements="--backend cpu", checks="bench", require={"mains": True, "power_mode": "Normal"}
    )
    assert "requires mains power, and power.source is battery" in shohin.refusal(*command, env=mac("Battery Power", 0))
    shohin(*command, env=mac("AC Power", 2))
    run = shohin.json("runs", 2)
    assert (run["conditions"]["mac.thermal_state"], run["checks"][0]["samples"][0]["throttled"]) == ("heavy", True)
    assert "taken while throttled" in shohin("runs", 2).stdout


@pytest.mark.parametrize("machine", ["jetson", "mac"])
def test_a_ready_made_suite_runs_each_of_its_placements(shohin, suite, mac, machine):
    path = Path(__file__).parents[1] / "lab" / f"{machine}.json"
    fields = json.loads(path.read_text())
    catalogue = json.loads((Path(__file__).parents[2] / "harness/checkpoint/catalogue.json").read_text())
    assert set(fields["models"]) <= {entry["name"] for entry in catalogue["checkpoints"] if "name" in entry}
    assert len(shohin("lab", path, "--list").stdout.splitlines()) == len(fields["models"]) * len(fields["placements"])
    assert shohin("lab", machine.title(), "--list").stdout == shohin("lab", path, "--list").stdout
    if not shohin.json("devices")["gpus"] and "SHOHIN_REQUIRE_VULKAN" not in os.environ:
        pytest.skip("there is no Vulkan device")
    fields["require"]["cool_down_seconds"] = 0
    checks = shohin.json(*suite(**fields | {"models": "mame", "checks": "bench"}), env=mac("AC Power", 0))["checks"]
    assert [check["verdict"] for check in checks] == ["pass"] * len(fields["placements"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"modles": ["mame"]}, "modles is not a known field"),
        ({"models": "mame", "checks": ["speed"]}, "has 'speed'"),
        ({}, "no entry"),
    ],
)
def test_a_mistake_in_the_suite_is_named(shohin, suite, fields, cause):
    assert cause in shohin.refusal(*suite(**fields))
