import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from selenium import webdriver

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


@pytest.fixture(scope="session")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # Chromium has no sandbox for root, which CI is.
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--window-size=900,700",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def guidellm(smollm2, tmp_path):
    def run(url, streams, requests):
        command = [
            Path(sys.executable).with_name("guidellm"), "run", "--disable-console",
            "--backend", f"kind=openai_http,target={url}",
            "--profile", f"kind=concurrent,streams={streams}",
            "--constraint", f"kind=max_requests,count={requests}",
            "--tokenizer", f"kind=huggingface_auto,model={smollm2}",
            "--data", "kind=synthetic_text,prompt_tokens=32,output_tokens=24",
            "--output", "kind=json,path=report.json",
        ]  # fmt: skip
        subprocess.run(command, check=True, cwd=tmp_path)
        return json.loads((tmp_path / "report.json").read_text())["benchmarks"][0]

    return run
