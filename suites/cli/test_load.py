"""`load`, on our engine and on mocks with other servers' habits."""

import hashlib
import json
import statistics

import pytest
from mock_server import paced

SMALL = ("-p", 100, "-n", 8, "-r", 2, "--cached", 1)


def values(check, metric):
    return [sample["value"] for sample in check["samples"] if sample["metric"] == metric]


def test_cold_and_cached_are_apart_and_proved(shohin):
    checks = shohin.checks("load", "--backend", "cpu", *SMALL, "--streams", "1,2", "--rate", 50)
    assert list(checks) == ["load.c1", "load.c2", "load.r50", "load.cached"]
    for name in list(checks)[:3]:
        assert max(values(checks[name], "cached_tokens")) < 20 and values(checks[name], "output_tokens") == [8, 8]
        assert all(97 <= tokens <= 103 for tokens in values(checks[name], "prompt_tokens"))
    assert values(checks["load.cached"], "cached_tokens")[0] > 90


def test_replies_without_text_give_no_verdict(shohin, mock):
    checks = shohin.checks("load", "--url", mock(paced(max_output=0)).url, *SMALL, code=3)
    assert "no reply had any text" in checks["load.cached"]["reason"]


def test_times_follow_their_definitions(shohin, mock):
    check = shohin.checks("load", "--url", mock(paced(0.1, 0.02)).url, *SMALL, "--max-ttft", 50)["load.c1"]
    assert min(values(check, "ttft")) >= 0.1 and len(values(check, "itl")) == 14
    assert statistics.mean(values(check, "tpot")) == pytest.approx(statistics.mean(values(check, "itl")))
    assert 0 < values(check, "throughput")[0] <= 16 / sum(values(check, "latency"))
    assert values(check, "goodput") == [0]


@pytest.mark.parametrize(
    ("habits", "code", "said"),
    [
        ({}, 0, "unproved: the server gives no cached counts"),
        ({"max_output": 3}, 3, "2 replies are short"),
        ({"max_prompt": 64}, 3, "cut 2 prompts short"),
        ({"cached": 90}, 3, "2 prompts were not cold"),
    ],
)
def test_other_servers_habits_are_flagged(shohin, mock, habits, code, said):
    check = shohin.checks("load", "--url", mock(paced(**habits)).url, *SMALL, code=code)["load.c1"]
    assert said in check["reason"] + check["coverage"]
    assert len(values(check, "ttft")) == (0 if "cached" in habits else 2)


def test_failed_requests_fail_the_run_and_end_a_sweep(shohin, mock):
    server = mock(lambda body: {"error": {"message": "no room"}} if len(server.requests) > 4 else paced()(body))
    checks = shohin.checks("load", "--url", server.url, "-r", 2, "--sweep", "--cached", 0, code=1)
    assert list(checks) == ["load.c1", "load.c2"] and "HTTP 500: no room" in checks["load.c2"]["reason"]


def test_a_remote_run_stores_the_servers_conditions_and_never_the_clients(shohin, mock, server, tmp_path):
    folder = tmp_path / "Bonsai-27B-mlx-2bit"
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(b"weights")
    (folder / "config.json").write_text('{"quantization": {"bits": 2}}')
    other = mock(paced())
    flags = (
        "-m",
        "theirs",
        "--runtime",
        "LM Studio",
        "--checkpoint",
        folder,
        "--api-key-env",
        "KEY",
        "--extra-body",
        '{"ignore_eos": null, "top_k": 1}',
    )
    run = shohin.json("load", "--url", other.url + "/v1/", *SMALL, *flags, env={"KEY": "secret"})
    key, body = other.requests[-1]
    assert (key, body["model"], body["top_k"], "ignore_eos" in body) == ("Bearer secret", "theirs", 1, False)
    conditions = run["conditions"]
    assert {value for name, value in conditions.items() if name.startswith(("machine.", "gpu."))} == {"unknown"}
    assert (conditions["model.sha256"], conditions["model.type"]) == (
        hashlib.sha256(b"weights").hexdigest(),
        "MLX 2-bit",
    )
    assert "secret" not in json.dumps(run)
    ours = shohin.json("load", "--url", server.url, *SMALL, env={"SHOHIN_MACHINE": "the client"})["conditions"]
    assert (ours["runtime.name"], ours["engine.placement"]) == ("shohin", "all=cpu")
    assert ours["machine.name"] not in ("the client", "unknown")


def test_a_server_that_is_gone_is_named(shohin, mock):
    gone = mock(paced())
    gone.close()
    assert "does not answer" in shohin.refusal("load", "--url", gone.url)
