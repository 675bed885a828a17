"""Tuning, profiles, measured placement and memory, on the software device."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from serving import wait_for

pytestmark = pytest.mark.skipif(
    "SHOHIN_REQUIRE_VULKAN" not in os.environ, reason="it needs the Vulkan device that ci/test sets up"
)
GPU = ("--backend", "vulkan", "--gpu-kernels", "dot")


@pytest.fixture
def model(shohin):
    shohin("synth", "model.gguf", "--shape", "tiny-qwen3", "--layers", 2)
    return "model.gguf"


def watched(shohin, **variables):
    return {"LD_LIBRARY_PATH": str(Path(shohin.program).parent / "watching_loader"), **variables}


def test_a_profile_has_each_kernel_with_its_bytes(shohin, model):
    flags = ("-m", model, *GPU, "-p", 0, "-n", 2, "-r", 1, "--profile")
    samples = shohin.checks("bench", *flags)["profile.tg2"]["samples"]
    times = {s["subject"]: s["value"] for s in samples if s["metric"] == "kernel_time"}
    rates = {s["subject"]: s["value"] for s in samples if s["metric"] == "kernel_bandwidth"}
    assert {"attention_scores", "attention_merge", "shortlist"} < times.keys()
    head = next(name for name in rates if name.startswith("head "))
    shape = shohin.json("inspect", "-m", model)
    assert rates[head] * times[head] == pytest.approx(shape["vocabulary"] * shape["embedding"] * 18 / 128, rel=0.05)
    assert re.search(r"\nffn in \S+ Q1_0 +2 .* product_dot", shohin("bench", *flags).stdout)
    assert "no sublayer on a GPU" in shohin.refusal("bench", "--backend", "cpu", "--profile")


def test_a_tuning_file_pins_the_shapes(shohin, model, tmp_path):
    flags = (*GPU, "--place", "head=gpu", "--gpu-tuning", "shapes.txt")
    measured = shohin.logits(model, [5], *flags)
    subject = (tmp_path / "shapes.txt").read_text().split(" = ")[0]
    for shape in ("threads 64x1 t512 l16 s1", "threads 32x1 t128 l8 s2"):
        pinned = f"\ufeff# Mine\r\n\r\n{subject} = 1 by {shape}\r\n".encode()
        (tmp_path / "shapes.txt").write_bytes(pinned)
        assert shape in shohin("bench", "-m", model, *flags, "-p", 0, "-n", 1, "-r", 1, "--profile").stdout
        assert (tmp_path / "shapes.txt").read_bytes() == pinned
    np.testing.assert_allclose(shohin.logits(model, [5], *flags), measured, atol=1e-4)
    assert "model.gguf is not a tuning file" in shohin.refusal("complete", "-p", "a", *GPU, "--gpu-tuning", model)


def test_an_idle_server_tunes_every_size(shohin, model, tmp_path):
    shapes = tmp_path / "shapes.txt"
    flags = ("--place", "head=gpu", "--gpu-tuning", shapes, "-ub", 2, "--no-self-check")
    server = shohin.serve("-m", model, *GPU, *flags)
    wait_for(lambda: shapes.exists() and "batch 2" in shapes.read_text())
    assert (
        server.json("/v1/completions", {"prompt": [5], "max_tokens": 2, "ignore_eos": True})["usage"][
            "completion_tokens"
        ]
        == 2
    )
    assert re.findall(r"batch (\d+)", shapes.read_text()) == ["1", "2"]


def test_auto_placement_follows_the_measured_times_and_the_memory(shohin, model, tmp_path):
    def plan(*flags):
        auto = ("--place", "Auto", "--gpu-tuning", "times.txt", "-b", 8, "-c", 64)
        return shohin.json("inspect", "-m", model, *GPU, *auto, *flags)["plan"]

    def slow_down(pattern):
        (tmp_path / "times.txt").write_text(re.sub(f"({pattern}.*) = .*", r"\1 = 9000000000", measured))

    plan()
    measured = (tmp_path / "times.txt").read_text()
    slow_down(" on llvmpipe")
    assert plan()["placement"] == "all=cpu"
    slow_down(" threads, ")
    whole = plan()
    assert whole["placement"] == "all=gpu"
    limit = whole["gpu"]["total"] - 1
    part = plan("--gpu-memory", f"{limit / 1e6} MB")
    assert part["fits"] and 0 < part["gpu"]["total"] <= limit
    assert plan("--gpu-memory", 0)["placement"] == "all=cpu"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--gpu-memory", "1"), "of GPU memory and 1.0 MB are free"),
        (("--gpu-memory", "3,5GB"), "it must be a size such as 3.5GB"),
        (("--place", "auto", "-ngl", "1"), "leave out -ngl"),
        (("--place", "auto,head=cpu"), "auto stands alone"),
    ],
)
def test_placements_that_cannot_be_are_refused(shohin, flags, cause):
    assert cause in shohin.refusal("complete", "-p", "a", *GPU, *flags)


def test_a_refused_allocation_is_tried_again_in_pieces(shohin, model, tmp_path):
    flags = ("complete", "-m", model, "-p", "a", "-n", 2, "-c", 2048, "-b", 2048, *GPU)
    whole = shohin(*flags, env=watched(shohin, ALLOCATION_LOG="whole")).stdout
    sizes = np.loadtxt(tmp_path / "whole", dtype=int)
    limit = str(sizes.max() - 1)
    assert shohin(*flags, env=watched(shohin, ALLOCATION_LOG="pieces", LARGEST_ALLOCATION=limit)).stdout == whole
    assert len(np.loadtxt(tmp_path / "pieces")) > len(sizes)
    assert "the GPU is out of memory" in shohin.refusal(*flags, env=watched(shohin, LARGEST_ALLOCATION="1000"))


def test_homebrews_loader_is_found(shohin, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libvulkan.1.dylib").symlink_to(Path(watched(shohin)["LD_LIBRARY_PATH"]) / "libvulkan.so.1")
    for name in ("libvulkan.so", "libvulkan.so.1"):
        (tmp_path / name).write_bytes(b"")
    hidden = {"LD_LIBRARY_PATH": str(tmp_path)}
    assert not shohin.json("devices", env=hidden)["gpus"]
    assert shohin.json("devices", env={**hidden, "HOMEBREW_PREFIX": str(tmp_path)})["gpus"]
