import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

DEPS = Path(__file__).resolve().parents[2] / "build" / "deps"


@pytest.fixture(scope="session")
def llama_cpp_source():
    return DEPS / "llama.cpp"


@pytest.fixture(scope="session")
def convert(llama_cpp_source, tmp_path_factory):
    """A Transformers folder as a GGUF file, by llama.cpp's own converter."""

    def run(folder, kind):
        out = tmp_path_factory.mktemp("gguf") / f"{kind}.gguf"
        converter = llama_cpp_source / "convert_hf_to_gguf.py"
        subprocess.run([sys.executable, converter, folder, "--outtype", kind, "--outfile", out], check=True)
        return out

    return run


@pytest.fixture(scope="session")
def smollm2():
    patterns = ["*.json", "merges.txt", "model.safetensors"]
    return Path(
        snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns, ignore_patterns="*/*")
    )


@pytest.fixture(scope="session")
def smollm2_bf16(smollm2, convert):
    return convert(smollm2, "bf16")


@pytest.fixture(scope="session")
def smollm2_q4_k_m(smollm2_bf16):
    out = smollm2_bf16.with_name("q4_k_m.gguf")
    subprocess.run([DEPS / "interop" / "bin" / "llama-quantize", smollm2_bf16, out, "Q4_K_M"], check=True)
    return out
