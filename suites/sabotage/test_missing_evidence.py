"""Evidence that never comes, in cases that take too long for suites/cli."""

import json
import time

from sabotage.rig import forward


def test_a_hang_in_one_mode_outlasts_the_sample_and_is_not_dropped(shohin, server, mock):
    def reply(body):
        time.sleep(60 if body["stream"] and body["chat_template_kwargs"]["enable_thinking"] else 0)
        return forward(server, body)

    checks = shohin.checks("tools", "--url", mock(reply).url, "--suite", "mame", "--sample", 1, code=3)
    reason = checks["tools.protocol"]["reason"]
    assert "got no answer in time" in reason and "(streamed, thinking)" in reason


def test_the_real_program_is_checked_and_counted_and_a_small_model_gets_no_pass(shohin):
    flags = ("-m", "mame", "--baseline", shohin.program, "-p", 0, "-n", 4, "--tools-seconds", 1, "--budget", 1000)
    run = json.loads(shohin("gate", "--json", *flags, "--", "--backend", "cpu", "-t", 1, "-b", 24, code=3).stdout)
    checks = {check["name"]: check for check in run["checks"]}
    assert [name for name, check in checks.items() if check["verdict"] != "pass"] == ["gate.speed"]
    assert [sample["value"] > 0 for sample in checks["gate.counts"]["samples"]] == [True] * 3
    assert "may fit in the cache" in checks["gate.speed"]["reason"]
