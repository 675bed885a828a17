"""Logits and replies against Transformers in f32, on files that llama.cpp's tools wrote."""

import hashlib
import shutil

import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen3Config, Qwen3ForCausalLM

QUESTION = [{"role": "user", "content": "What is the capital of France, and which river runs through it?"}]


def transformers_logits(model, tokens):
    with torch.no_grad():
        return model.eval()(torch.tensor([tokens])).logits[0].numpy()


@pytest.fixture(scope="module")
def chat(smollm2):
    tokenizer = AutoTokenizer.from_pretrained(smollm2)
    prompt = tokenizer.apply_chat_template(QUESTION, tokenize=False, add_generation_prompt=True)
    return AutoModelForCausalLM.from_pretrained(smollm2, dtype=torch.float32), prompt, tokenizer.encode(prompt)


def test_smollm2_logits(shohin, smollm2_bf16, chat, worst_error):
    model, _, tokens = chat
    expected = transformers_logits(model, tokens)
    assert worst_error(shohin.logits(smollm2_bf16, tokens, "--backend", "reference"), expected) < 1e-4
    assert worst_error(shohin.logits(smollm2_bf16, tokens, "--backend", "cpu", "--exact"), expected) < 1e-4


def test_smollm2_greedy_reply(shohin, smollm2_bf16, chat):
    model, prompt, tokens = chat
    expected = model.generate(torch.tensor([tokens]), max_new_tokens=12, do_sample=False)[0, len(tokens) :].tolist()
    reply = shohin.json("complete", "-m", smollm2_bf16, "-p", prompt, "-n", 12)
    assert reply["tokens"] == expected
    assert "Paris" in reply["text"]


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_smollm2_parity_in_mixed_types(shohin, smollm2_q4_k_m, backend):
    assert {"Q4_K", "Q5_0", "Q6_K", "Q8_0"} < set(shohin.json("inspect", "-m", smollm2_q4_k_m)["tensor_types"])
    sizes = ("-b", 17, "--tokens", 4) if backend == "vulkan" else ()
    assert shohin.json("parity", "-m", smollm2_q4_k_m, "--backend", backend, *sizes)["verdict"] == "pass"


@pytest.mark.parametrize("tied", [True, False])
def test_random_qwen3_with_yarn(shohin, smollm2, convert, tmp_path, worst_error, tied):
    torch.manual_seed(1)
    rope = {"rope_type": "yarn", "rope_theta": 1e6, "factor": 4.0, "original_max_position_embeddings": 256}
    config = Qwen3Config(
        vocab_size=49152,
        hidden_size=256,
        intermediate_size=384,
        num_hidden_layers=3,
        num_attention_heads=6,
        num_key_value_heads=2,
        head_dim=128,
        max_position_embeddings=1024,
        rope_parameters=rope,
        tie_word_embeddings=tied,
        initializer_range=0.06,
    )
    model = Qwen3ForCausalLM(config)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.data.uniform_(0.5, 2)
    model.save_pretrained(tmp_path / "qwen3")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(smollm2 / name, tmp_path / "qwen3")
    file = convert(tmp_path / "qwen3", "f32")
    assert shohin.json("inspect", "-m", file, "--header")["keys"]["qwen3.rope.scaling.type"] == "yarn"

    tokens = torch.randint(49152, (300,)).tolist()
    expected = transformers_logits(model, tokens)
    assert worst_error(shohin.logits(file, tokens, "--backend", "reference"), expected) < 1e-4
    assert worst_error(shohin.logits(file, tokens, "--backend", "cpu", "--exact"), expected) < 1e-4


def test_hugging_faces_client_finds_what_pull_fetched(shohin, tmp_path):
    repo, cache = "HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path / "hub"
    for name in ("config.json", "model.safetensors"):
        path = shohin.json("pull", f"{repo}/{name}", env={"HF_HUB_CACHE": str(cache)})["path"]
        assert try_to_load_from_cache(repo, name, cache_dir=cache) == path
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    assert digest == "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"
