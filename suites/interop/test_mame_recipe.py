"""Mame's recipe: a short run makes a model that Shohin loads, and the shipped files are what the recipe makes."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mame.recipe.__main__ import main
from mame.recipe.cases import MIN_LEAD, Examiner, candidates, read_cases, write_cases
from mame.recipe.checkpoint import read_checkpoint
from mame.recipe.corpus import Conversation, assistant, user
from mame.recipe.export import write_gguf
from mame.recipe.exported import Reader, read_exported
from mame.recipe.files import SHIPPED, RecipeError, creating
from mame.recipe.logits import in_transformers
from mame.recipe.muon import WEIGHT_DECAY, Muon
from mame.recipe.packing import PACKINGS
from mame.recipe.rows import loss_weights, pack_rows
from mame.recipe.settings import VARIANTS, Run
from mame.recipe.templates import OWN, Templates
from mame.recipe.tokenizer import read_tokenizer
from mame.recipe.training import batch_loss, initial_model, schedule

both_models = pytest.mark.parametrize("name", VARIANTS)
TOKENS = json.loads((SHIPPED / "tokens.json").read_text())
SHORT_RUN = ["--layers", 4, "--width", 256, "--feed-forward", 256, "--batch", 1, "--row-tokens", 192, "--warm-up", 3]


def recipe(*arguments, code=0):
    assert main([str(argument) for argument in arguments]) == code


@torch.no_grad()
def own_logits(model, tokens, documents=None):
    return model(torch.tensor([tokens]), torch.tensor([documents or [0] * len(tokens)]))[0].numpy()


@pytest.fixture(scope="module")
def tokenizer():
    return read_tokenizer(SHIPPED / "tokenizer.json")


@pytest.fixture(scope="module")
def shipped(tokenizer):
    return {name: read_exported(SHIPPED / variant.file_name(), tokenizer) for name, variant in VARIANTS.items()}


@pytest.fixture(scope="module")
def new_tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    recipe("tokenizer", folder)
    return folder / "tokenizer.json"


@pytest.fixture
def folder(tmp_path):
    """A copy of the shipped files that the commands read."""
    for name in ("tokenizer.json", "cases.jsonl", *(variant.file_name() for variant in VARIANTS.values())):
        shutil.copy(SHIPPED / name, tmp_path)
    return tmp_path


# One run's rows are packed by worker processes, as a full run's are.
@pytest.mark.parametrize(("name", "rows"), [("mame", 101), ("mame2", 100)])
def test_a_short_run_learns_and_exports_what_shohin_loads(shohin, new_tokenizer, tmp_path, worst_error, name, rows):
    shutil.copy(new_tokenizer, tmp_path)
    recipe("train", tmp_path, name, *SHORT_RUN, "--rows", rows, "--steps", 10)
    model, tokenizer = read_checkpoint(tmp_path / f"{name}.pt")
    unseen = [torch.from_numpy(array) for array in pack_rows(tokenizer, Templates({}), 256, seed=0, count=2)]
    with torch.no_grad():
        before = batch_loss(initial_model(model.shape, model.vocabulary, VARIANTS[name].run.seed), *unseen)
        assert batch_loss(model, *unseen) < before - 1

    tokens = unseen[0][0, :150].tolist()
    expected = own_logits(model, tokens)
    for packing in VARIANTS[name].packings:
        recipe("export", tmp_path, name, "--type", packing)
        file = tmp_path / f"{name}-{packing}.gguf"
        assert packing in shohin.json("inspect", "-m", file)["tensor_types"]
        assert shohin.json("parity", "-m", file, "--backend", "cpu", "--tokens", 8)["verdict"] == "pass"
        # A file's scales are FP16, each within 2^-11 of the trained one.
        assert worst_error(shohin.logits(file, tokens, "--backend", "cpu", "--exact"), expected) < 2e-3


@both_models
def test_export_gives_the_shipped_bytes(shipped, tokenizer, tmp_path, name):
    variant = VARIANTS[name]
    assert shipped[name].shape == variant.shape
    write_gguf(tmp_path / "again.gguf", shipped[name], tokenizer, variant.title, PACKINGS[variant.packings[0]])
    again, original = Reader(tmp_path / "again.gguf"), Reader(SHIPPED / variant.file_name())
    data = again.data.tobytes()
    # The model holds these as logarithms, so their last bit may not come back.
    for tensor in (tensor for tensor in original.weights if tensor.endswith("ssm_a")):
        torch.testing.assert_close(again.weights[tensor], original.weights[tensor], rtol=1e-6, atol=0)
        data = data.replace(again.weights[tensor].numpy().tobytes(), original.weights[tensor].numpy().tobytes())
    assert np.array_equal(np.frombuffer(data, np.uint8), original.data)


@both_models
def test_the_shipped_weights_grew_from_the_recipes_seed(shipped, name):
    """Some 300 tokens never occur in the corpus, so their embeddings keep the signs that they were drawn with."""
    trained = shipped[name]
    initial = initial_model(replace(trained.shape, layers=4), trained.vocabulary, VARIANTS[name].run.seed)
    assert (initial.embed_tokens.weight * trained.embed_tokens.weight >= 0).all(1).sum() > 250


@both_models
def test_packed_conversations_each_get_the_stored_logits(shipped, worst_error, name):
    """The second begins inside a chunk of the delta rule, and runs into the next."""
    stored = np.load(SHIPPED / f"{name}-logits.npy")
    actual = own_logits(shipped[name], TOKENS[:50] + TOKENS[:150], [0] * 50 + [1] * 150)
    assert worst_error(actual, np.concatenate([stored[:50], stored[:150]])) < 1e-4


def test_logits_makes_the_stored_files(folder, worst_error):
    recipe("logits", folder)
    assert (folder / "tokens.json").read_bytes() == (SHIPPED / "tokens.json").read_bytes()
    for name in VARIANTS:
        assert worst_error(np.load(folder / f"{name}-logits.npy"), np.load(SHIPPED / f"{name}-logits.npy")) < 1e-4


def test_the_shipped_cases_come_from_the_corpus(tmp_path):
    cases = read_cases(SHIPPED / "cases.jsonl")
    write_cases(tmp_path / "cases.jsonl", [chat for chat in islice(candidates(), 400) if chat in cases][: len(cases)])
    assert (tmp_path / "cases.jsonl").read_bytes() == (SHIPPED / "cases.jsonl").read_bytes()


def test_cases_keeps_the_first_shipped_case(folder):
    recipe("cases", folder, "--count", 1, "--force")
    assert read_cases(folder / "cases.jsonl") == read_cases(SHIPPED / "cases.jsonl")[:1]


def test_a_wrong_reply_has_no_lead(shipped, tokenizer):
    examiner, model = Examiner(tokenizer, Templates({})), in_transformers(shipped["mame"])

    def lead(city):
        chat = [user("What is the capital of Peru?"), assistant("", f"The capital of Peru is {city}.")]
        return examiner.lead(model, Conversation("capital", chat, None), OWN, thinking=False)

    assert lead("Lima") > MIN_LEAD
    assert lead("Oslo") < 0
    with pytest.raises(RecipeError, match="sure of only 0 of 10 conversations"):
        list(examiner.keep([lambda tokens: torch.zeros(len(tokens), tokenizer.get_vocab_size())], 2))


def test_a_new_tokenizer_has_the_shipped_rules(new_tokenizer):
    """Its merges differ, since the published templates are not in the project."""
    new, old = (json.loads(path.read_bytes()) for path in (new_tokenizer, SHIPPED / "tokenizer.json"))
    assert len(new["model"]["vocab"]) == len(old["model"]["vocab"])
    for each in (new, old):
        del each["model"]["vocab"], each["model"]["merges"]
    assert new == old


@pytest.mark.parametrize(
    ("reply", "cut", "taught"),
    [
        ("<think>\nHm\n</think>\n\nHi", False, "<think>\nHm\n</think>\n\nHi<|im_end|>"),
        ("<think>\nHm\n</think>\n\nHi", True, "\n\nHi<|im_end|>"),
        ("<think>\n\n</think>\n\nHi", False, "\n\nHi<|im_end|>"),
        ("I am", False, " am<|im_end|>"),
    ],
)
def test_the_loss_is_on_what_the_model_writes(tokenizer, reply, cut, taught):
    tokens = tokenizer.encode(f"<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n{reply}<|im_end|>\n").ids
    full = np.array(tokens)[loss_weights(tokenizer, tokens, cut) == 1]
    assert tokenizer.decode(full.tolist(), skip_special_tokens=False) == taught


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_steps_as_pytorchs_does(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    muon, outside = Muon([ours]), torch.optim.Muon([theirs], lr=0.1, weight_decay=WEIGHT_DECAY)
    for _ in range(4):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        muon.step(0.1)
        outside.step()
    # PyTorch's works in bfloat16.
    assert (ours - theirs).norm() < 0.02 * (theirs - start).norm()


def test_a_timed_run_starts_its_clock_after_the_first_step(monkeypatch):
    monkeypatch.setattr(
        "mame.recipe.training.time", SimpleNamespace(monotonic=iter([100, 100, 102, 106, 108]).__next__)
    )
    assert list(schedule(Run(seed=1, seconds=8))) == [0, 0, 0.25, 0.75]


def test_published_templates_change_the_text_and_not_the_conversations():
    other = Templates({"qwen3.6": "{{ messages[-1].content }}"})
    with_other, without = Random(1), Random(1)
    pairs = [(other.document(with_other).text, Templates({}).document(without).text) for _ in range(100)]
    assert all(text in own for text, own in pairs)
    assert 10 < sum(text != own for text, own in pairs) < 30


@pytest.mark.parametrize(
    ("arguments", "damaged", "message"),
    [
        (["tokenizer"], None, "tokenizer.json exists: .* --force"),
        (["tokenizer", "--templates", SHIPPED], None, "cannot read .*qwen3.6.jinja"),
        (["train", "mame"], "tokenizer.json", "tokenizer.json is no tokenizer"),
        (["train", "mame2", "--width", 384], None, "--width is 384, and must be a multiple of 256"),
        (["train", "mame", "--rows", 2, "--row-tokens", 8], None, "no conversation fitted in 8 tokens"),
        (["export", "mame"], None, "mame.pt is missing: the `train` command makes it"),
        (["export", "mame"], "mame.pt", "mame.pt is damaged"),
        (["export", "mame", "--type", "pq2_0"], None, "for mame must be Q1_0"),
        (["logits"], "cases.jsonl", "cases.jsonl is damaged"),
        (["logits"], "mame-Q1_0.gguf", "mame-Q1_0.gguf is damaged"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(folder, capsys, arguments, damaged, message):
    if damaged:
        path = folder / damaged
        path.write_bytes(path.read_bytes()[:1000] if path.exists() else b"nonsense")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    recipe(arguments[0], folder, *arguments[1:], code=2)
    assert re.search(message, capsys.readouterr().err)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_file_is_no_folder(folder, capsys):
    recipe("tokenizer", folder / "tokenizer.json", "--force", code=2)
    assert "tokenizer.json is a file: give a folder" in capsys.readouterr().err


def test_a_file_with_another_vocabulary_is_refused(new_tokenizer):
    with pytest.raises(RecipeError, match="another vocabulary"):
        read_exported(SHIPPED / "mame-Q1_0.gguf", read_tokenizer(new_tokenizer))


def test_an_interrupted_command_keeps_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), creating(tmp_path / "file", force=True) as partial:
        partial.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_command_line_without_its_packages():
    def run(*arguments):
        command = [sys.executable, "-S", "-m", "mame.recipe", *arguments]
        env = os.environ | {"PYTHONPATH": str(SHIPPED.parent)}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert "--row-tokens" in run("train", "--help").stdout
    refused = run("corpus")
    assert refused.returncode == 2
    assert "jinja2 is missing: run `ci/setup interop`" in refused.stderr
