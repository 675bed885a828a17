"""check, verify, parity, bench and runs."""

import hashlib
import json
import shutil
import sqlite3
import statistics

import pytest

QUICK_PARITY = ("-b", 24, "--tokens", 8)
QUICK_BENCH = ("-p", 16, "-n", 8, "-r", 2)
NO_TOOLS = ("--tools-seconds", 0)


@pytest.fixture
def copy(tmp_path, mame):
    return shutil.copy(mame / "mame-Q1_0.gguf", tmp_path / "mame-Q1_0.gguf")


@pytest.fixture
def damaged(shohin, copy):
    """The first 32 rows of one ffn_up are zero."""
    offset = shohin.offset_of(copy, "blk.4.ffn_up.weight")
    with open(copy, "r+b") as file:
        file.seek(offset)
        file.write(bytes(32 * 72))
    return copy


def test_check_needs_no_argument_and_stores_every_sample(shohin, tmp_path):
    result = shohin("check", "--backend", "cpu", "--label", "it's <b>")
    verdicts = dict(line.split()[:2] for line in result.stdout.split("\n\n")[1].splitlines() if line[0] != " ")
    parity = [f"parity.{part}" for part in ("blocks", "exact", "logits", "top_k", "published")]
    assert {verdicts[row] for row in ("verify", "model.weights", "model.logits", *parity, "tools.score")} == {"pass"}
    assert verdicts["bench.request"] == "measured"
    assert "\nVerdict: pass\n" in result.stdout
    assert result.stderr.index("Plan: all=cpu") < result.stderr.index("parity.blocks: batch 512")

    database = sqlite3.connect(tmp_path / "results.db")
    assert database.execute("PRAGMA user_version").fetchone() == (3,)
    assert database.execute("SELECT command, label, verdict FROM runs").fetchall() == [("check", "it's <b>", "pass")]
    counts = dict(database.execute("SELECT metric, count(*) FROM samples GROUP BY metric"))
    assert [counts[metric] for metric in ("pp", "tg", "ttft", "tps", "kl")] == [3, 3, 3, 3, 64]
    decoded = database.execute("SELECT count(DISTINCT subject) FROM samples WHERE subject LIKE '%(batch 1)'")
    assert decoded.fetchone() == (18,)
    conditions = dict(database.execute("SELECT name, value FROM conditions"))
    assert conditions["model.sha256"].startswith("17c9f863")
    assert (conditions["engine.placement"], conditions["model.synthetic"]) == ("all=cpu", "false")

    assert shohin("runs", 1).stdout.startswith(result.stdout)
    assert "it's <b>" in shohin("runs").stdout


def test_check_passes_mame_2_on_a_hybrid_placement(shohin):
    if not shohin.json("devices")["gpus"]:
        pytest.skip("there is no Vulkan device")
    flags = ("--backend", "vulkan", "--place", "deltanet=cpu,attention=gpu")
    run = shohin.json("check", "-m", "mame2", *flags, *QUICK_PARITY, *NO_TOOLS, *QUICK_BENCH)
    assert run["conditions"]["engine.placement"] == "deltanet=cpu,attention=gpu,head=cpu"
    assert {check["verdict"] for check in run["checks"] if check["name"] != "tools"} == {"pass"}
    bandwidth = next(check for check in run["checks"] if check["name"] == "bench.bandwidth")
    assert {sample["subject"] for sample in bandwidth["samples"]} == {"cpu", "gpu"}


def test_a_damaged_file_fails_by_block_and_gets_no_speed(shohin, damaged):
    checks = shohin.checks("check", "-m", damaged, "--base", "mame", *QUICK_PARITY, code=1)
    assert checks["verify"]["verdict"] == "fail"
    assert checks["parity.exact"]["reason"].startswith("blk.4.ffn (")
    assert [name for name in checks if name.startswith("bench")] == ["bench"]
    assert checks["bench"]["verdict"] == "skipped"


def test_a_file_in_another_type_passes_against_its_base(shohin):
    """With one seed, synth writes the same weights in these two types."""
    for kind in ("pq2_0", "q2_0_g128"):
        shohin("synth", f"{kind}.gguf", "--shape", "tiny-2", "--type", kind)
    assert shohin.json("parity", "-m", "pq2_0.gguf", "--base", "q2_0_g128.gguf", *QUICK_PARITY)["verdict"] == "pass"


def test_a_repacked_file_passes_against_its_base(shohin, mame):
    repacked = mame.parents[2] / "shared" / "mame" / "mame2-PQ2_0.gguf"
    if not repacked.exists():
        pytest.skip("../shared/mame is absent")
    assert shohin.json("parity", "-m", repacked, "--base", "mame2", *QUICK_PARITY)["verdict"] == "pass"


def test_an_unknown_file_is_unknown_and_not_passed(shohin):
    shohin("synth", "own.gguf", "--shape", "tiny")
    assert shohin.checks("verify", "-m", "own.gguf", code=3)["verify"]["reason"].startswith("unknown")
    result = shohin("check", "-m", "own.gguf", *QUICK_PARITY, *NO_TOOLS, *QUICK_BENCH)
    assert "skipped   unknown" in result.stdout
    assert "synthetic weights" in result.stdout
    assert "Verdict: pass, without verify, without tools\n" in result.stdout


def test_verify_takes_a_manifest_or_a_hash(shohin, tmp_path):
    (tmp_path / "weights.bin").write_bytes(b"any content")
    digest = hashlib.sha256(b"any content").hexdigest()
    (tmp_path / "SUMS").write_text(f"{digest}  weights.bin\n")
    shohin("verify", "-m", "weights.bin", "--manifest", "SUMS")
    shohin("verify", "-m", "weights.bin", "--sha256", digest.upper())
    shohin("verify", "--manifest", "SUMS", code=3)
    (tmp_path / "weights.bin").write_bytes(b"any contenT")
    shohin("verify", "-m", "weights.bin", "--manifest", "SUMS", code=1)
    shohin("verify", "-m", "weights.bin", "--sha256", digest, code=1)
    assert [run["verdict"] for run in shohin.json("runs", "-n", 3)] == ["fail", "fail", "inconclusive"]


def test_a_truncated_file_is_refused_at_once_and_fails_verification(shohin, copy, tmp_path):
    copy.write_bytes(copy.read_bytes()[:2_000_000])
    assert "mame-Q1_0.gguf: truncated" in shohin.refusal("check", "-m", copy)
    assert not (tmp_path / "results.db").exists()
    assert "it has 2000000 bytes" in shohin.checks("verify", "-m", copy, code=1)["verify"]["reason"]


def test_bench_has_llama_benchs_fields(shohin):
    result = shohin("bench", "-o", "json", "-p", "8,16", "-n", 4, "-d", "0,70", "-r", 3, "-t", 1, "-ngl", 0)
    records = json.loads(result.stdout)
    tests = [(record["n_prompt"], record["n_gen"], record["n_depth"]) for record in records]
    assert tests == [(8, 0, 0), (16, 0, 0), (0, 4, 0), (8, 0, 70), (16, 0, 70), (0, 4, 70)]
    for record in records:
        rates = [1e9 * (record["n_prompt"] + record["n_gen"]) / ns for ns in record["samples_ns"]]
        assert record["samples_ts"] == pytest.approx(rates, rel=1e-4)
        assert record["avg_ts"] == pytest.approx(statistics.mean(record["samples_ts"]))
        assert record["stddev_ts"] == pytest.approx(statistics.stdev(record["samples_ts"]))
        assert (record["n_threads"], record["n_gpu_layers"], record["backends"], len(rates)) == (1, 0, "CPU", 3)


def test_the_bandwidth_share_follows_from_the_stored_samples(shohin):
    checks = shohin.checks("bench", "--backend", "cpu", *QUICK_BENCH)

    def values(check, metric):
        return [sample["value"] for sample in checks[check]["samples"] if sample["metric"] == metric]

    moved = values("bench.bandwidth", "bytes_a_token")[0] * statistics.mean(values("bench.tg8", "tg"))
    share = moved / max(values("bench.bandwidth", "read_bandwidth"))
    assert (f"uses {100 * share:.0f}%" if share <= 1 else "fits in the cache") in checks["bench.bandwidth"]["reason"]


def test_jobs_can_share_a_new_database(shohin):
    jobs = [shohin.start("verify") for _ in range(6)]
    assert [(job.communicate()[1].count(b"shohin:"), job.returncode) for job in jobs] == [(0, 0)] * 6
    assert len(shohin.json("runs")) == 6


def test_an_interrupted_run_keeps_what_it_had_finished(shohin):
    job = shohin.start("check", "--backend", "cpu")
    next(line for line in job.stderr if b"parity.blocks: batch" in line)
    job.kill()
    job.communicate()
    run = shohin.json("runs", 1)
    assert (run["verdict"], run["checks"][0]["name"]) == ("unfinished", "verify")
