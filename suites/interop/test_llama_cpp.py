"""The reference against llama.cpp's recorded logits, and its block decoders against llama.cpp's own."""

import hashlib
from pathlib import Path

import gguf
import numpy as np
import pytest


# llama.cpp rounds the activations of a Q2_0 matmul to 8 bits.
@pytest.mark.parametrize(("kind", "limit"), [("f32", 1e-4), ("q2_0", 0.05)])
def test_a_file_rotated_by_version_2(shohin, tmp_path, worst_error, kind, limit):
    recorded = np.load(Path(__file__).with_name(f"llama_cpp_rotated_{kind}.npz"))
    shohin("synth", "model.gguf", "--shape", "tiny-2-tied", "--type", kind)
    digest = hashlib.sha256((tmp_path / "model.gguf").read_bytes()).hexdigest()
    assert digest == recorded["sha256"], "synth has changed: run record_llama_cpp.py"
    assert shohin.json("inspect", "-m", "model.gguf")["rotation_version"] == 2
    actual = shohin.logits("model.gguf", recorded["tokens"], "--backend", "reference")
    assert worst_error(actual, recorded["logits"]) < limit


@pytest.mark.parametrize(
    "kind", ["f16", "bf16", "q8_0", "q4_0", "q4_1", "q5_0", "q4_k", "q5_k", "q6_k", "tq1_0", "tq2_0"]
)
def test_a_type_decodes_as_in_llama_cpp(shohin, tmp_path, worst_error, kind):
    """The same model twice: packed, and with its weights unpacked to F32 by llama.cpp's Python package."""
    for name in (kind, "f32"):
        shohin("synth", f"{name}.gguf", "--shape", "tiny-qwen3", "--layers", 1, "--type", name)
    packed = gguf.GGUFReader(tmp_path / f"{kind}.gguf", "r+")
    unpacked = gguf.GGUFReader(tmp_path / "f32.gguf", "r+")
    if kind in ("q4_k", "q5_k"):
        # Synthetic sub-block scales are small, and would leave their upper bits untested.
        head = packed.tensors[1].data.reshape(-1, gguf.GGML_QUANT_SIZES[packed.tensors[1].tensor_type][1])
        head[:, 4:16] = np.random.default_rng(2).integers(0, 256, (len(head), 12))
        packed.data.flush()
    for source, target in zip(packed.tensors, unpacked.tensors, strict=True):
        target.data[:] = gguf.dequantize(source.data, source.tensor_type).reshape(target.data.shape)
    unpacked.data.flush()
    expected = shohin.logits("f32.gguf", [1, 2, 3], "--backend", "reference")
    assert worst_error(shohin.logits(f"{kind}.gguf", [1, 2, 3], "--backend", "reference"), expected) < 1e-6
