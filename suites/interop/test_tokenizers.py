"""Token ids against Hugging Face's tokenizers, for all three splitting rules."""

import random
import unicodedata

import pytest
from tokenizers import Tokenizer

PIECES = [
    *["The bonsai's roots", "I'LL", "we'Re", "'ſ", "don’t", "naïve cafe\u0301", "Ǆ ﬁ Å K", "İstanbul"],
    *[
        "盆栽は小さい。",
        "小さな木",
        "한국어",
        "\u1112\u1161\u11ab",
        "Привет",
        "γειά",
        "مرحبا",
        "שלום",
        "नमस्ते",
        "สวัสดี",
        "Tiếng Việt",
    ],
    *["🌳", "👩\u200d👩\u200d👧", "👍🏽", "🇵🇹", "❤\ufe0f", "1\ufe0f\u20e3", "\U0010ffff", "\ufffd", "\ue000"],
    *["12345", "3.14", "١٢٣", "½", "Ⅷ", "²", "0x1F", "1,000"],
    *["def f(x):\n    return x**2", "a->b[i++] != c;", '{"k": [1, null]}', "</div>", "#!/bin/sh", "...", "\\n"],
    *[" ", "  ", "     ", "\t", "\n", "\n\n", "\r\n", "\r", " \n ", "\x0b", "\x0c", "\x1c", "\x85", "\xa0"],
    *["\u1680", "\u180e", "\u2003", "\u200b", "\u2028", "\u202f", "\u3000", "\ufeff", "\0", "\x04", "\x7f", "\xad"],
    *["<|im_start|>", "<|im_end|>", "<|endoftext|>", "<think>", "<|im_", "<tool_call>"],
]


def mixed_text(seed):
    generator = random.Random(seed)
    return "".join(generator.choice(PIECES) + generator.choice(["", "", " "]) for _ in range(4000))


def ids_of(shohin, model, text):
    return shohin.json("tokenize", "-m", model, "--file", "-", stdin=text.encode())


def expect_same(shohin, model, tokenizer):
    for text in [mixed_text(1), mixed_text(2), *PIECES]:
        assert ids_of(shohin, model, text) == tokenizer.encode(text, add_special_tokens=False).ids, text[:40]


def test_mame(shohin, mame):
    expect_same(shohin, "mame", Tokenizer.from_file(str(mame / "tokenizer.json")))


def test_smollm2(shohin, smollm2, smollm2_bf16):
    expect_same(shohin, smollm2_bf16, Tokenizer.from_file(str(smollm2 / "tokenizer.json")))


@pytest.mark.parametrize("rules", ["qwen2", "qwen35"])
def test_qwens_vocabulary_gives_the_ids_that_llama_cpp_recorded(shohin, llama_cpp_source, rules):
    vocabulary = llama_cpp_source / "models" / f"ggml-vocab-{rules}.gguf"
    texts = vocabulary.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    recorded = vocabulary.with_suffix(".gguf.out").read_text().splitlines()
    assert len(texts) == len(recorded) > 40
    for text, ids in zip(texts, recorded, strict=True):
        # llama.cpp does not compose text first, as Hugging Face and Shohin do.
        if not unicodedata.is_normalized("NFC", text):
            continue
        assert ids_of(shohin, vocabulary, text) == [int(id) for id in ids.split()], text
