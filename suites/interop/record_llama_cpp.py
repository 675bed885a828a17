"""Record llama.cpp's logits for a synthetic file rotated by version 2, so that the tests need not compile llama.cpp.

Run it again whenever `synth` changes its bytes. It needs llama-cpp-python 0.3.38 or later.
usage: record_llama_cpp.py PATH_TO_SHOHIN
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

import llama_cpp
import numpy as np

# In F32, llama.cpp rounds no activations and can be matched closely. Q2_0 is the packing that people use.
TYPES = ("f32", "q2_0")
F32 = 0


def record(shohin: str, kind: str) -> None:
    tokens = np.random.default_rng(1).integers(0, 701, 24)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.gguf"
        subprocess.run([shohin, "synth", file, "--shape", "tiny-2-tied", "--type", kind], check=True)
        model = llama_cpp.Llama(str(file), n_ctx=256, logits_all=True, type_k=F32, type_v=F32, verbose=False)
        model.eval(tokens.tolist())
        np.savez(
            Path(__file__).with_name(f"llama_cpp_rotated_{kind}.npz"),
            tokens=tokens,
            logits=model.scores[: len(tokens)],
            sha256=hashlib.sha256(file.read_bytes()).hexdigest(),
            version=llama_cpp.__version__,
        )


if __name__ == "__main__":
    for name in TYPES:
        record(sys.argv[1], name)
