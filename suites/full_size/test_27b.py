"""Parity on the synthetic 27B. CI does not run this: a case takes up to 8 GB of disk and, on two cores, five minutes.

Select with -k, as in `pytest suites/full_size -s -k "vulkan and outliers"`.
"""

import shutil

import pytest

BACKENDS = ["cpu", "vulkan"]
MODELS = {
    "q1_0": ("--shape", "27b"),
    "outliers": ("--shape", "27b", "--outliers"),
    "group_64": ("--shape", "27b", "--type", "q2_0", "--outliers", "--seed", 1),
    "rotated": ("--shape", "2.5-27b", "--type", "ptq1_0", "--mtp", "--outliers"),
}


@pytest.fixture
def parity(shohin, tmp_path):
    def run(backend, *flags, code=0):
        if backend == "vulkan" and all(gpu["software"] for gpu in shohin.json("devices")["gpus"]):
            pytest.skip("there is no hardware GPU")
        checks = shohin.checks("parity", "-m", "model.gguf", "--backend", backend, "--tokens", 8, *flags, code=code)
        for check in checks.values():
            print(f"\n{check['name']}: {check['verdict']}: {check['reason']}; {check['coverage']}", end="")
        return checks

    yield run
    for file in tmp_path.glob("*.gguf"):
        file.unlink()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("backend", BACKENDS)
def test_parity_holds(shohin, parity, backend, model):
    shohin("synth", "model.gguf", *MODELS[model])
    assert {check["verdict"] for check in parity(backend).values()} == {"pass"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_planted_fault_is_named(shohin, parity, tmp_path, backend):
    """One ffn_up loses its last 32 rows of 17,408."""
    shohin("synth", "base.gguf", "--shape", "27b")
    shutil.copy(tmp_path / "base.gguf", tmp_path / "model.gguf")
    row_bytes = 5120 // 128 * 18
    with open(tmp_path / "model.gguf", "r+b") as file:
        file.seek(shohin.offset_of("base.gguf", "blk.41.ffn_up.weight") + (17408 - 32) * row_bytes)
        file.write(bytes(32 * row_bytes))
    checks = parity(backend, "--base", "base.gguf", code=1)
    assert checks["parity.exact"]["reason"].startswith("blk.41.ffn (")
