"""Perplexity, KL base files, other servers and long contexts, each with a planted fault."""

import struct

import numpy as np
import pytest

CPU = ("parity", "--backend", "cpu")
CHUNKS = ("--chunk", 64, "--chunks", 2)


@pytest.fixture
def wrong_rope(mame, tmp_path):
    model = (mame / "mame-Q1_0.gguf").read_bytes()
    key = b"rope.freq_base" + struct.pack("<I", 6)
    (tmp_path / "wrong.gguf").write_bytes(model.replace(key + struct.pack("<f", 1e7), key + struct.pack("<f", 1e2)))
    return "wrong.gguf"


def test_perplexity_is_that_of_the_logits(shohin, tmp_path):
    (tmp_path / "text").write_text("The capital of Thailand is Bangkok. " * 8)
    tokens = shohin.json("tokenize", "-f", "text")[:32]
    logits = shohin.logits("mame", tokens, "--backend", "cpu").astype(np.float64)
    nlls = (np.logaddexp.reduce(logits, axis=1)[:-1] - logits[np.arange(31), tokens[1:]])[16:]
    flags = (*CPU, "--perplexity", "-f", "text", "--chunk", 32, "--chunks", 1)
    measured = shohin.checks(*flags)["parity.perplexity"]["samples"][0]["value"]
    assert measured == pytest.approx(np.exp(nlls.mean()), rel=1e-4)
    shohin(*flags, "--max-perplexity", measured * 0.9, code=1)
    assert "fewer than a chunk of 512" in shohin.refusal(*CPU, "--perplexity", "-f", "text")


def test_a_kl_base_file_passes_its_own_model_and_fails_a_wrong_one(shohin, wrong_rope, tmp_path):
    shohin(*CPU, "--kl-divergence-base", "base", *CHUNKS)
    reading = (*CPU, "--kl-divergence-base", "base", "--kl-divergence")
    assert "same top token at 62 of 62" in shohin.checks(*reading, "--max-kl", 1e-4)["parity.kl_base"]["reason"]
    assert (
        "over the limit at positions" in shohin.checks(*reading, "-m", wrong_rope, code=1)["parity.kl_base"]["reason"]
    )
    assert "is not replaced" in shohin.refusal(*CPU, "--kl-divergence-base", wrong_rope, *CHUNKS)
    (tmp_path / "base").write_bytes((tmp_path / "base").read_bytes()[:-2])
    assert "cut short" in shohin.refusal(*reading)


def test_another_server_is_held_by_its_logprobs(shohin, server, wrong_rope):
    shohin(*CPU, "--url", server.url, "--tokens", 16)
    wrong = shohin.serve("--backend", "cpu", "-m", wrong_rope)
    assert (
        "over the limit" in shohin.checks(*CPU, "--url", wrong.url, "--tokens", 16, code=1)["parity.server"]["reason"]
    )


def test_a_long_context_gives_its_error_by_position(shohin, wrong_rope):
    check = shohin.checks(*CPU, "--long", 600, "--tokens", 12)["parity.long"]
    assert [sample["subject"] for sample in check["samples"]][:12:11] == ["position 49", "position 599"]
    shohin(*CPU, "--long", 600, "-m", wrong_rope, "--base", "mame", code=1)
