"""The small commands, and bad usage of all."""

import json
import shutil
import subprocess

import numpy as np
import pytest

GREETING = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
NO_DRIVER = {"VK_ICD_FILENAMES": "/dev/null", "VK_DRIVER_FILES": "/dev/null"}


@pytest.mark.parametrize("model", ["mame", "mame2"])
def test_complete_gives_mames_known_reply(shohin, model):
    reply = shohin("complete", "-m", model, "--file", "-", stdin=GREETING.encode()).stdout
    assert reply == "Hello! I am Mame, a tiny model for testing inference engines.\n"


def test_complete_says_why_it_stopped_and_repeats_with_a_seed(shohin):
    assert shohin.json("complete", "-p", GREETING)["finish_reason"] == "stop"
    short = shohin.json("complete", "-p", GREETING, "-n", 2)
    assert (short["finish_reason"], len(short["tokens"])) == ("length", 2)
    assert "the context (-c) is full" in shohin("complete", "-p", GREETING, "-c", short["prompt_tokens"] + 1).stderr
    draws = [
        shohin.json("complete", "-p", "-ngl", "-n", 12, "--temp", 3, "--seed", seed)["tokens"] for seed in (1, 1, 2)
    ]
    assert draws[0] == draws[1] != draws[2]


def test_logits_come_from_every_backend(shohin, mame, worst_error):
    tokens = json.loads((mame / "tokens.json").read_text())[:40]
    expected = np.load(mame / "mame-logits.npy")[:40]
    assert worst_error(shohin.logits("mame", tokens, "--backend", "reference", "--blocks", "b.npy"), expected) < 1e-4
    assert np.load(shohin.folder / "b.npy").shape == (16, 40, shohin.json("inspect")["embedding"])
    assert worst_error(shohin.logits("mame", tokens, "--backend", "cpu", "--exact", "-b", 7), expected) < 1e-4
    rounded = shohin.logits("mame", tokens, "--backend", "cpu")
    assert rounded.dtype == np.float32
    assert 1e-4 < worst_error(rounded, expected) < 0.05


def test_tokenize_prints_an_array(shohin):
    assert shohin("tokenize", "-p", "<|im_end|><think>").stdout == "[1502,1507]\n"
    assert shohin("tokenize", "-p", "").stdout == "[]\n"
    assert 1502 not in shohin.json("tokenize", "-p", "<|im_end|>", "--no-parse-special")


def test_inspect_describes_and_plans(shohin):
    described = shohin.json("inspect", "-m", "mame2", "--backend", "cpu", "-np", 4, "-c", 1024)
    assert (described["type"], described["rotation_block"], described["deltanet_layers"]) == ("PTQ1_0", 256, 6)
    assert described["ideal_bytes"] == pytest.approx(described["parameters"] * 1.71 / 8, rel=1e-3)
    one_slot = shohin.json("inspect", "-m", "mame2", "--backend", "cpu")
    assert described["plan"]["cpu"]["state"] == 4 * one_slot["plan"]["cpu"]["state"]
    assert one_slot["plan"]["context"] == 4096
    assert "more than in the file" in shohin("inspect", "-m", "mame2").stdout


def test_synth_replaces_only_its_own_files(shohin, mame, tmp_path):
    shohin("synth", "a.gguf", "--shape", "tiny")
    shohin("synth", "a.gguf", "--shape", "TINY-2", "--type", "Q2_0_g128", "--layers", 2, "--mtp")
    described = shohin.json("inspect", "-m", "a.gguf")
    assert (described["type"], described["layers"], described["skipped_mtp_layers"]) == ("Q2_0_G128", 2, 1)
    shutil.copy(mame / "mame-Q1_0.gguf", tmp_path / "real.gguf")
    assert "is not a synthetic model" in shohin.refusal("synth", "real.gguf", "--shape", "tiny")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.gguf", "real.gguf"]


def test_a_software_device_is_used_only_when_it_is_named(shohin):
    gpus = shohin.json("devices")["gpus"]
    if [gpu["software"] for gpu in gpus] != [True]:
        pytest.skip("this needs a software device and no other")
    assert shohin.json("inspect")["plan"]["placement"] == "all=cpu"
    assert "software" in shohin.refusal("inspect", "-ngl", 99)
    for flags in (("--backend", "vulkan"), ("--device", "LLVMpipe"), ("--device", 0, "-ngl", "all")):
        assert shohin.json("inspect", *flags)["plan"]["placement"] == "all=gpu"


def test_without_a_driver_the_cpu_is_used_and_vulkan_is_an_error(shohin):
    assert "gpu: none" in shohin("complete", "-p", GREETING, env=NO_DRIVER).stderr
    assert "a GPU was asked for" in shohin.refusal("check", "--backend", "vulkan", env=NO_DRIVER)


def test_without_a_loader_the_program_starts_and_uses_the_cpu(shohin, tmp_path):
    assert "vulkan" not in subprocess.check_output(["ldd", shohin.program], text=True)
    for name in ("libvulkan.so", "libvulkan.so.1"):
        (tmp_path / name).write_bytes(b"")
    result = shohin("complete", "-p", GREETING, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert result.stdout.startswith("Hello!")
    assert "the Vulkan loader (libvulkan) is not installed" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "-m", "missing.gguf"], "missing.gguf: no such file"),
        (["check", "-m", "./models/x.gguf"], "no such file"),
        (["check", "-m", "."], "is a folder"),
        (["check", "-m", "/dev/zero"], "not a regular file"),
        (["check", "-t", "-1"], "-t is '-1'"),
        (["check", "-t", "1e3"], "from 1 to 1024"),
        (["check", "--backend", "cuda"], "--backend is 'cuda'"),
        (["check", "--backend", "cpu", "--gpu-kernels", "fast"], "--gpu-kernels is fast"),
        (["check", "--db", "/dev/null/x.db"], "results database"),
        (["check", "--label", "x" * 1001], "the limit is 1000"),
        (["check", "--frobnicate"], "--frobnicate"),
        (["verify", "--sha256", "abc"], "not 64 hexadecimal digits"),
        (["verify", "--manifest", "none"], "cannot open none"),
        (["parity", "-d", 9000], "do not fit in the model's context"),
        (["parity", "--file", "/dev/null"], "has no tokens"),
        (["bench", "-p", 0, "-n", 0], "nothing to measure"),
        (["bench", "-c", 100], "need a context of 640"),
        (["bench", "-o", "xml"], "not md or json"),
        (["logits", "--tokens", "1,x", "--out", "o.npy"], "'x', which is not a token id"),
        (["logits", "--tokens", 1509, "--out", "o.npy", "--backend", "reference"], "outside the vocabulary"),
        (["logits", "--tokens", 1, "--out", "no/o.npy"], "the folder no does not exist"),
        (["tokenize", "--file", "/dev/zero"], "larger than the limit"),
        (["complete"], "give a text"),
        (["complete", "-p", ""], "the prompt is empty"),
        (["complete", "-p", "Hi", "--temp", "nan"], "the temperature is nan"),
        (["synth", "x.gguf", "--shape", "70b"], "no shape named 70b"),
        (["synth", "x.gguf", "--shape", "tiny-llama", "--type", "q1_0"], "which Q1_0 cannot hold"),
        (["runs", 1], "no results database"),
        (["pull", "bonsai"], "neither a catalogue name"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(shohin, tmp_path, arguments, cause):
    assert cause in shohin.refusal(*arguments)
    assert list(tmp_path.iterdir()) == []
