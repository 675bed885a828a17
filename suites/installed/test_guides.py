"""Runs the shell blocks of each page in docs/guides, in order, on the installed program."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
from serving import free_port

# What each page has to print, and the files that it has to leave.
GUIDES = {
    "ci-gate": (
        ["the same reply to 14 of 14 prompts", "against a budget of 25.0%", "runner-1"],
        ["gate.xml", "history.db"],
    ),
    "lab-run": (
        ["lab.bench mame --backend auto", "Suite  first", "bench.tg32: ", "6 runs added"],
        ["lab.html", "lab.csv"],
    ),
    "vendor-against-local": (["c13", "not comparable", "exit code 3", "1 runs added"], ["vendor.html"]),
    "serving": (['"status":"ok"', "proxied", "data: [DONE]", '"name":"add"', r'"{\"a\":6,\"b\":7}"'], ["key"]),
}
# Tailscale needs an account. This only shows that the port which it is given answers on loopback.
TAILSCALE = """tailscale() { [[ "$1 $2" == "serve --bg" ]]; curl -fsS "http://127.0.0.1:$3/health"; echo proxied; }\n"""

# Whether this machine is quiet enough for a verdict on speed is not under test. suites/sabotage shows the gate failing.
NOISY_GATE = """set +e; trap 'code=$?; ((code == 3)) || exit "$code"' ERR\n"""


def test_every_guide_is_run(root):
    assert {page.stem for page in (root / "docs/guides").iterdir()} == set(GUIDES)


@pytest.mark.parametrize("guide", GUIDES)
def test_the_commands_of_a_guide(root, prefixes, tmp_path, guide):
    blocks = re.findall(r"^```sh\n(.*?)^```", (root / f"docs/guides/{guide}.md").read_text(), re.DOTALL | re.MULTILINE)
    script = (NOISY_GATE if guide == "ci-gate" else TAILSCALE) + "".join(blocks).replace("8080", str(free_port()))
    env = {"HOME": str(tmp_path), "PATH": f"{prefixes['deb'] / 'bin'}:/usr/bin:/bin"}
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, env=env, stdout=output, start_new_session=True
        )
    try:
        assert shell.wait(600) == 0
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        raise
    printed, (texts, files) = (tmp_path / "output").read_text(), GUIDES[guide]
    assert [text for text in texts if text not in printed] == [], printed
    assert [name for name in files if (tmp_path / name).stat().st_size == 0] == []
