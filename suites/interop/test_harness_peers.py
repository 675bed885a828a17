"""The harness beside llama.cpp's programs and GuideLLM."""

import re
import statistics
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from mock_server import paced
from serving import free_port, wait_for

BIN = Path(sys.executable).parent
TEXT = Path(__file__).resolve().parents[2] / "harness" / "parity" / "sample_text.txt"


@pytest.fixture(scope="module")
def llama_server(mame):
    port = free_port()
    command = [
        BIN / "llama-server",
        "-m",
        mame / "mame-Q1_0.gguf",
        "--port",
        str(port),
        "-c",
        "2048",
        "-np",
        "1",
        "--jinja",
    ]

    def ready():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
        except OSError:
            return False

    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        wait_for(ready)
        yield f"http://127.0.0.1:{port}"
        process.kill()


def test_load_tools_and_parity_work_against_llama_server(shohin, llama_server):
    run = shohin.json("load", "--url", llama_server, "-p", 80, "-n", 8, "-r", 2, "--cached", 1)
    assert (run["conditions"]["runtime.name"], run["conditions"]["machine.cpu"]) == ("llama.cpp", "unknown")
    assert "by the server's cached counts" in run["checks"][0]["coverage"]
    assert (
        "passed 8 of 8"
        in shohin.checks("tools", "--url", llama_server, "--cases", 8, "--sample", 100)["tools.score"]["reason"]
    )
    check = shohin.checks(
        "parity", "--backend", "cpu", "--url", llama_server, "--tokens", 16, "--extra-body", '{"cache_prompt": false}'
    )["parity.server"]
    assert len(check["samples"]) >= 8


def test_a_gate_passes_between_llama_server_and_shohin_on_one_file(shohin, llama_server):
    ours = shohin.serve("--backend", "cpu", "-t", 1).url
    for baseline, candidate in ((ours, llama_server), (llama_server, ours)):
        sides = ("--baseline", baseline, "--candidate", candidate)
        checks = shohin.checks("gate", *sides, "-p", 0, "-n", 0, "--tools-seconds", 1)
        assert "of 14 prompts" in checks["gate.answers"]["reason"]
        assert sum(sample["metric"] == "mean_kl" for sample in checks["gate.answers"]["samples"]) >= 8


def test_a_gate_fails_another_model_in_place_of_llama_servers(shohin, llama_server):
    sides = ("--baseline", llama_server, "--candidate", shohin.serve("-m", "mame2", "--backend", "cpu", "-t", 1).url)
    assert shohin.checks("gate", *sides, "-p", 0, "-n", 0, code=1)["gate.answers"]["verdict"] == "fail"


def test_kl_base_files_go_both_ways_with_llama_perplexity(shohin, mame, tmp_path):
    def llama(*flags):
        command = [
            BIN / "llama-perplexity",
            "-m",
            mame / "mame-Q1_0.gguf",
            "-f",
            TEXT,
            "-c",
            "128",
            "-b",
            "128",
            "--chunks",
            "2",
            *flags,
        ]
        return subprocess.run(
            command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ).stdout

    theirs = float(re.search(r"PPL = ([\d.]+)", llama("--kl-divergence-base", "theirs"))[1])
    checks = shohin.checks("parity", "--backend", "cpu", "--kl-divergence-base", "theirs", "--kl-divergence")
    assert checks["parity.perplexity"]["samples"][0]["value"] == pytest.approx(theirs, rel=0.02)
    shohin("parity", "--backend", "cpu", "--kl-divergence-base", "ours", "--chunk", 128, "--chunks", 2)
    assert (
        float(re.search(r"Mean\s+KLD:\s+(-?[\d.]+)", llama("--kl-divergence-base", "ours", "--kl-divergence"))[1])
        < 0.01
    )


def test_load_agrees_with_guidellm(shohin, mock, guidellm):
    url = mock(paced(0.3, 0.03)).url
    theirs = guidellm(url, streams=2, requests=6)
    samples = shohin.checks("load", "--url", url, "--streams", 2, "-r", 6, "-p", 32, "-n", 24, "--cached", 0)[
        "load.c2"
    ]["samples"]
    for ours, name in (("ttft", "time_to_first_token_ms"), ("tpot", "inter_token_latency_ms")):
        median = 1000 * statistics.median(sample["value"] for sample in samples if sample["metric"] == ours)
        print(ours, median, theirs["metrics"][name]["successful"]["median"])
        assert median == pytest.approx(theirs["metrics"][name]["successful"]["median"], rel=0.1)
