import copy
import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from mock_hub import Hub
from mock_server import Mock
from serving import Server

ROOT = Path(__file__).resolve().parent.parent


def pytest_collection_modifyitems(items):
    """Parity on a full-size model takes much longer than the timeout that pyproject.toml gives the other tests."""
    for item in items:
        if item.path.parent.name == "full_size":
            item.add_marker(pytest.mark.timeout(4 * 3600))


class Shohin:
    """Runs the built program, with a results database of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.program = os.environ.get("SHOHIN", ROOT / "build" / "shohin")
        self.env = {**os.environ, "SHOHIN_DB": str(folder / "results.db")}
        self.servers = []

    def start(self, *arguments, env=None):
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        command = [self.program, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), **pipes)

    def __call__(self, *arguments, code=0, env=None, stdin=b""):
        process = self.start(*arguments, env=env)
        try:
            out, err = (stream.decode(errors="replace") for stream in process.communicate(stdin))
        finally:
            # If the test's timeout interrupts the wait, the program must not go on running.
            process.kill()
        assert process.returncode == code, out + err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def checks(self, *arguments, **options):
        return {check["name"]: check for check in self.json(*arguments, **options)["checks"]}

    def refusal(self, *arguments, **options):
        result = self(*arguments, code=2, **options)
        assert result.stdout == ""
        return result.stderr.splitlines()[-1]

    def logits(self, model, tokens, *flags):
        self("logits", "-m", model, "--tokens", ",".join(map(str, tokens)), "--out", "logits.npy", *flags)
        return np.load(self.folder / "logits.npy")

    def serve(self, *flags, env=None):
        self.servers.append(Server(self.program, self.folder, flags, self.env | (env or {})))
        return self.servers[-1]

    def behind(self, prelude):
        """Returns a runner that puts these shell words, such as "ulimit -f 1; exec", in front of the program."""
        with tempfile.NamedTemporaryFile("w", dir=self.folder.parent, delete=False) as script:
            script.write(f'#!/usr/bin/env bash\nset -e\n{prelude} {shlex.quote(str(self.program))} "$@"\n')
        os.chmod(script.name, 0o755)
        runner = copy.copy(self)
        runner.program = script.name
        return runner

    def stop_servers(self):
        for server in self.servers:
            if server.process.returncode is None:
                assert server.stop() == 0, server.log

    def offset_of(self, model, tensor):
        return int(self.json("inspect", "-m", model, "--header")["tensors"][tensor].split()[-1])


@pytest.fixture
def shohin(tmp_path):
    runner = Shohin(tmp_path)
    yield runner
    runner.stop_servers()


@pytest.fixture(scope="module")
def shared_shohin(tmp_path_factory):
    runner = Shohin(tmp_path_factory.mktemp("shohin"))
    yield runner
    runner.stop_servers()


@pytest.fixture(scope="module")
def server(shared_shohin):
    """A server that runs Mame on the CPU with the default settings."""
    return shared_shohin.serve("--backend", "cpu")


@pytest.fixture
def mock():
    made = []
    yield lambda reply: made.append(Mock(reply)) or made[-1]
    for each in made:
        each.close()


@pytest.fixture
def hub(shohin, mame, tmp_path):
    hub = Hub((mame / "mame-Q1_0.gguf").read_bytes(), tmp_path / "hf" / "hub")
    shohin.env = {name: value for name, value in shohin.env.items() if not name.startswith(("HF_", "HUGGINGFACE_"))}
    shohin.env |= {"HF_ENDPOINT": hub.url + "/", "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.1"}
    yield hub
    hub.close()


@pytest.fixture(scope="session")
def cases(mame):
    return [json.loads(line) for line in (mame / "cases.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def mame():
    return ROOT / "suites" / "mame"


@pytest.fixture(scope="session")
def worst_error():
    """A function that gives the largest relative error of any row, or NaN if a row holds a NaN."""
    return lambda actual, expected: (
        np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    ).max()
