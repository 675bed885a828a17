"""`check` on a real model that no catalogue lists."""

QUICK = ("--backend", "cpu", "-b", 64, "--tokens", 4, "--tools-seconds", 0, "-p", 0, "-n", 2, "-r", 1)


def test_check_passes_smollm2_and_fails_it_with_a_fifth_zeroed(shohin, smollm2_q4_k_m, tmp_path):
    checks = shohin.checks("check", "-m", smollm2_q4_k_m, *QUICK)
    assert [checks[row]["verdict"] for row in ("model.weights", "model.logits", "model.perplexity")] == ["pass"] * 3
    assert 5 < checks["model.perplexity"]["samples"][0]["value"] < 100

    data = bytearray(smollm2_q4_k_m.read_bytes())
    fifth = len(data) // 5
    data[2 * fifth : 3 * fifth] = bytes(fifth)
    (tmp_path / "damaged.gguf").write_bytes(data)
    assert shohin.checks("check", "-m", "damaged.gguf", *QUICK, code=1)["model.weights"]["verdict"] == "fail"
    assert "the model damaged" in shohin("serve", "-m", "damaged.gguf", "--backend", "cpu", "--port", 0, code=1).stderr
