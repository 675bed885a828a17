"""Runs every cell of the tables in docs/sabotage.md."""

import pytest

from sabotage.rig import COMMANDS, ROOT, Rig, Subject
from sabotage.table import FAULTS, HONEST, PASSES, tables


@pytest.fixture(scope="module")
def sound(shared_shohin):
    return Rig(shared_shohin, Subject())


@pytest.mark.parametrize("case", FAULTS + HONEST, ids=lambda case: case.description)
def test_each_command_does_what_the_table_says(shohin, sound, case):
    if "vulkan" in case.subject.engine_flags and not shohin.json("devices")["gpus"]:
        pytest.skip("there is no Vulkan device")
    rig = Rig(shohin, case.subject, sound)
    wrong = []
    for command, expected in case.expected.items():
        outcome = COMMANDS[command](rig)
        is_right = outcome.code == 0 if expected == PASSES else outcome.code != 0 and expected in outcome.causes
        # A gate has a baseline to decide by, so it must fail a fault and not merely doubt it.
        if not is_right or (outcome.code == 3 and command != "tools"):
            wrong.append(f"{command} exited with {outcome.code}, and the table says {expected}:\n{outcome.output}")
    assert not wrong, "\n".join(wrong)


def test_the_manual_shows_the_tables():
    page = (ROOT / "docs" / "sabotage.md").read_text()
    assert all(table in page for table in tables()), (
        "paste in what `PYTHONPATH=suites python3 -m sabotage.table` prints"
    )
