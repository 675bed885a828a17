"""The first gate command of the CI guide, word for word, on a candidate that is slower or wrong."""

import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sabotage.rig import ROOT


@pytest.mark.parametrize(
    ("sabotage", "failing"),
    [
        ('[[ $1 != bench ]] || set -- "$@" --cpu-kernels portable', {"gate.pp", "gate.tg"}),
        ('[[ $1 != serve ]] || set -- "$@" --repeat-penalty 1.3', {"gate.answers"}),
    ],
    ids=["slower", "wrong"],
)
def test_the_guides_first_command_fails_a_bad_candidate(shohin, tmp_path, sabotage, failing):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/guides/ci-gate.md").read_text(), re.DOTALL | re.MULTILINE)
    set_up, gate = blocks[:2]
    assert gate.startswith("shohin gate") and "gate" not in set_up
    env = shohin.env | {"PATH": f"{Path(shohin.program).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", set_up], cwd=tmp_path, env=env, check=True)
    (tmp_path / "new/shohin").write_text(f'#!/usr/bin/env bash\n{sabotage}\nexec old/shohin "$@"\n')
    done = subprocess.run(["bash", "-ec", gate], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    cases = ElementTree.parse(tmp_path / "gate.xml").iter("testcase")
    assert {case.get("name") for case in cases if case.find("failure") is not None} == failing
