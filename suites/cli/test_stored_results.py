"""import, compare, export and merge."""

import csv
import io
import json
import sqlite3
from pathlib import Path

import pytest
from mock_server import paced

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
BENCH = ("bench", "--backend", "cpu", "-p", 0, "-n", 8, "-r", 2)
CLAIMS = """model,format,hardware,runtime,metric,value,unit,date,notes
Bonsai-27B,Q1_0,Apple M4 Pro,llama.cpp,tg128,25.4,tok/s,2026-07-15,"one, two"
Bonsai-27B,Q1_0,Apple M4 Pro,llama.cpp,pp512 @ d4096,1250.5,tok/s,2026-07-03,
"""


def imported(shohin, text, *flags):
    return shohin.json("import", "-", *flags, stdin=text.encode())


def test_claims_are_the_same_however_they_were_saved(shohin):
    first = imported(shohin, CLAIMS)
    assert [(f["metric"], f["value"], f["date"]) for f in first["figures"]] == [
        ("tg128", 25.4, "2026-07-15"),
        ("pp512@d4096", 1250.5, "2026-07-03"),
    ]
    for text in (
        "\ufeffClaims; July;;\r\n\r\nModel;Quant;Device;Engine;Test;Value;Unit;Date;Notes\r\n"
        "Bonsai-27B;Q1_0;Apple\xa0M4 Pro;llama.cpp;TG128;25,4;t/s;15.07.2026;one, two\r\n;;;;;;;;\r\n"
        "Bonsai-27B;Q1_0;Apple M4 Pro;llama.cpp;pp512@d4096;1.250,5;;3 July 2026;\r\n",
        "MODEL\tFORMAT\tHARDWARE\tRUNTIME\tMETRIC\tVALUE\tDATE\tNOTE\n"
        "Bonsai-27B\tQ1_0\tApple M4 Pro\tllama.cpp\ttg128\t25.4 tok/s\t7/15/2026\tone, two\n"
        "Bonsai-27B\tQ1_0\tApple M4 Pro\tllama.cpp\tpp512 @ d4096\t1,250.5\t7/3/2026\n",
    ):
        assert imported(shohin, text) == {**first, "added": 0, "known": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model;metric;value\na;tg128;1,250", "line 2: '1,250' could have a decimal or a thousands mark"),
        ("model,metric,value,date\na,tg128,5,03/07/2026", "day/month or month/day"),
        ("model,metric,value\n\na,tg128,fast", "line 3: the value is 'fast'"),
        ("model,metric,value\na,tg128,25,4", "more cells than the header"),
        ("model,metric,value\na,ttft,5", "the unit is ''"),
        ('[{"avg_ts": 5, "n_gen": 1', "cut short"),
        ("hello", "holds no figure"),
    ],
)
def test_a_doubtful_file_is_refused_by_its_line_and_stores_nothing(shohin, text, cause):
    assert cause in shohin.refusal("import", "-", stdin=text.encode())
    assert shohin.json("runs") == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "cuda-a2000-bonsai-8b-ngl0.md",
            {"metric": "tg128", "value": 63.22, "hardware": "NVIDIA RTX A2000 Laptop GPU"},
        ),
        ("cuda-a2000-bonsai-8b-ngl0.md", {"backend": "CPU", "hardware": ""}),
        ("cuda-a5000-ternary-27b-depth.md", {"metric": "tg128@d32768", "value": 41.25, "format": "Q2_0"}),
        ("vulkan-arc140t-bonsai-27b.md", {"value": 119.26, "hardware": "Intel(R) Arc(TM) 140T GPU"}),
        ("cuda-rtx5090-bonsai2-27b.json", {"metric": "tg128", "model": "Ternary-Bonsai-2-27B", "format": "PQ2_0"}),
        (
            "metal-m4pro-qwen36-27b.csv",
            {"metric": "pp4096", "value": 97.302719, "backend": "Metal", "date": "2026-05-20"},
        ),
    ],
)
def test_llama_bench_as_people_paste_it(shohin, name, expected):
    if not SHARED.exists():
        pytest.skip("../shared/data is absent")
    assert any(
        figure.items() >= expected.items() for figure in shohin.json("import", SHARED / "llama-bench" / name)["figures"]
    )


LLAMA_BENCH_TABLE = """{device}
| model | size | backend | ngl | test | t/s |
| --- | ---: | --- | --: | ---: | ---: |
| qwen35 27B Q2_0 | 7.00 GiB | {backend} | {layers} | tg64 @ d2048 | 12.50 ± 0.25 |

build: abc1234 (77)
"""
CUDA_BANNER = "  Device 0: Example Card, compute capability 8.6, VMM: yes"
VULKAN_BANNER = "ggml_vulkan: 0 = Example(R) Card (8GB) (Example driver) | uma: 1"
LLAMA_BENCH_RECORD = {
    "build_commit": "abc1234",
    "build_number": 77,
    "gpu_info": "Apple M4 Pro",
    "backends": "BLAS,MTL",
    "model_filename": "models/Ternary-Bonsai-2-27B-PQ2_0.gguf",
    "n_gpu_layers": 99,
    "n_prompt": 256,
    "n_gen": 0,
    "test_time": "2026-01-02T03:04:05Z",
    "avg_ts": 80.5,
}


@pytest.mark.parametrize(
    ("device", "backend", "layers", "expected"),
    [
        (CUDA_BANNER, "CUDA", 99, {"backend": "CUDA", "hardware": "Example Card"}),
        (CUDA_BANNER, "CUDA", 0, {"backend": "CPU", "hardware": ""}),
        (VULKAN_BANNER, "Vulkan", 99, {"backend": "Vulkan", "hardware": "Example(R) Card"}),
    ],
)
def test_a_llama_bench_table_takes_its_device_from_the_banner(shohin, device, backend, layers, expected):
    [figure] = imported(shohin, LLAMA_BENCH_TABLE.format(device=device, backend=backend, layers=layers))["figures"]
    assert figure.items() >= (expected | {"metric": "tg64@d2048", "value": 12.5, "format": "Q2_0"}).items()


@pytest.mark.parametrize("form", ["json", "csv"])
def test_llama_bench_records_name_the_model_backend_and_date(shohin, form):
    as_csv = ",".join(LLAMA_BENCH_RECORD) + "\n" + ",".join(f'"{value}"' for value in LLAMA_BENCH_RECORD.values())
    as_json = json.dumps([LLAMA_BENCH_RECORD | {"samples_ts": [80, 81]}])
    [figure] = imported(shohin, as_json if form == "json" else as_csv)["figures"]
    expected = {"metric": "pp256", "value": 80.5, "backend": "Metal", "date": "2026-01-02", "format": "PQ2_0"}
    assert figure.items() >= (expected | {"model": "Ternary-Bonsai-2-27B"}).items()


def test_a_row_of_totals_under_llama_bench_csv_is_no_figure(shohin):
    rows = "build,model_filename,n_prompt,n_gen,avg_ts\na,m.gguf,0,128,20\na,m.gguf,512,0,90\nTotal,,512,128,110"
    assert [figure["value"] for figure in imported(shohin, rows)["figures"]] == [20, 90]


def test_a_claim_without_a_runtime_is_not_taken_for_ours(shohin):
    assert imported(shohin, "model,metric,value\nm,tg8,5")["figures"][0]["runtime"] == "unknown"


def test_our_own_llama_bench_output_as_jsonl_and_vllms_json(shohin):
    records = json.loads(shohin(*BENCH, "-o", "json").stdout)
    [figure] = imported(shohin, "$ llama-bench -o jsonl\n" + "\n".join(map(json.dumps, records)))["figures"]
    assert (figure["metric"], figure["value"]) == ("tg8", pytest.approx(records[0]["avg_ts"]))
    vllm = {
        "date": "20260715-101500",
        "model_id": "m",
        "completed": 10,
        "max_concurrency": 1,
        "request_rate": "inf",
        "total_input_tokens": 5120,
        "total_output_tokens": 1280,
        "output_throughput": 38.125,
        "median_ttft_ms": 250.5,
        "median_tpot_ms": 25,
    }
    assert [
        (f["metric"], f["value"], f["method"]["prompt_tokens"]) for f in imported(shohin, json.dumps(vllm))["figures"]
    ] == [("decode", 40, "512"), ("ttft", 250.5, "512")]


def test_a_ratio_is_given_only_like_for_like(shohin):
    head = "model,format,hardware,metric,value,notes\n"
    imported(
        shohin,
        head
        + "Bonsai-27B,Q1_0,NVIDIA H100 80GB HBM3,tg128,209.6,\nBonsai-27B,PQ2_0,Apple M4 Pro,tg128,90.5,power mode low",
    )
    [same] = shohin.json("compare", 1, "c1")["comparisons"]
    assert (same["ratio"], same["differences"], same["theirs"]["publisher"]) == (2, [], "PrismML")
    [other] = shohin.json("compare", 2, "c1")["comparisons"]
    assert (other["ratio"], [text.split(":")[0] for text in other["differences"]]) == (
        None,
        ["format", "hardware", "power_mode"],
    )
    assert [(f["id"], f["doubt"][:25]) for f in shohin.json("compare", "--claims") if f["doubt"]] == [
        ("2", "above the bandwidth limit")
    ]
    assert "2.00x" in shohin("compare", 1).stdout


def test_runtimes_are_ranked_and_a_change_is_explained(shohin):
    hardware = shohin.json(*BENCH, "-t", 1)["conditions"]["machine.cpu"]
    shohin(*BENCH, "-t", 2)
    compared = shohin.json("compare", 1, 2)
    assert (compared["changed"][0]["engine.threads"], compared["comparisons"][0]["ratio"]) == (["1", "2"], None)
    imported(
        shohin, "model,format,runtime,metric,value\nmame,Q1_0,snail,tg8,0.5", "--same-machine", "--hardware", hardware
    )
    imported(shohin, "model,format,runtime,metric,value\ntiny,Q1_0,hare,tg8,999999", "--same-machine")
    ranking = shohin.json("compare")["comparisons"]
    assert [row["ours"]["runtime"] for row in ranking] == ["shohin", "shohin", "snail", "hare"]
    assert ranking[2]["ratio"] == pytest.approx(0.5 / ranking[0]["ours"]["value"])


def test_a_claim_is_reproduced_or_not_or_not_comparable(shohin, mock):
    hardware = shohin.json("devices")["cpu"]["name"]
    imported(
        shohin,
        "model,format,metric,value\nmame,Q1_0,tg8,0.5\nmame,Q1_0,tg8,9e9\nBonsai-27B,Q1_0,tg8,0.5",
        "--hardware",
        hardware,
    )
    for claim, code, said in ((1, 0, "reproduced"), (2, 1, "not reproduced"), (3, 3, "not comparable")):
        assert shohin.checks("compare", "--reproduce", claim, "-m", "mame", "--backend", "cpu", code=code)[
            "reproduce.tg8"
        ]["reason"].startswith(said)
    http = next(f for f in shohin.json("compare", "--claims", "1466") if f["metric"] == "decode")
    server = mock(paced())
    check = shohin.checks("compare", "--reproduce", http["id"], "--url", server.url, code=3)["reproduce.decode"]
    prompts = {body["messages"][0]["content"] for _, body in server.requests if body["max_tokens"] == 127}
    assert [5 + len(prompt.split()) for prompt in prompts] == [1466] * 3
    assert "hardware: not stated" in check["coverage"] and "_tokens" not in check["coverage"]


def test_an_export_has_every_sample_and_no_formula(shohin):
    run = shohin.json(*BENCH, "--label", '=HYPERLINK("x"),\n1')
    rows = list(csv.DictReader(io.StringIO(shohin("export").stdout.removeprefix("\ufeff"), newline="")))
    assert [float(row["value"]) for row in rows] == [s["value"] for check in run["checks"] for s in check["samples"]]
    assert rows[0]["label"] == "'" + run["label"]
    assert shohin.json("export") == [run]
    assert "the database itself" in shohin.refusal("export", "-o", "results.db")


def test_merging_is_idempotent_keeps_machines_apart_and_leaves_its_sources(shohin, tmp_path):
    for name in ("orin", "mac"):
        shohin("verify", "--db", f"{name}.db", env={"SHOHIN_MACHINE": name})
    old = sqlite3.connect(tmp_path / "old.db")
    old.executescript((Path(__file__).parents[1] / "unit" / "results_format_1.sql").read_text())
    with old:
        old.execute("UPDATE runs SET verdict = NULL")
    before = (tmp_path / "old.db").read_bytes()
    sources = ("orin.db", "mac.db", "old.db")
    assert [source["added"] for source in shohin.json("merge", *sources)] == [1, 1, 1]
    assert (tmp_path / "old.db").read_bytes() == before
    with old:
        old.execute("INSERT INTO checks VALUES (3, 1, 'later', 'pass', '', '')")
        old.execute("UPDATE runs SET verdict = 'pass'")
    assert [(s["added"], s["extended"]) for s in shohin.json("merge", *sources, "results.db")] == [
        (0, 0),
        (0, 0),
        (0, 1),
        (0, 0),
    ]
    assert [check["name"] for check in shohin.json("runs", 3)["checks"]] == ["verify", "parity.exact", "later"]
    merged = sqlite3.connect(tmp_path / "results.db")
    assert merged.execute("SELECT name, length(id), runs FROM machines WHERE id NOT NULL ORDER BY name").fetchall() == [
        ("mac", 16, 1),
        ("orin", 16, 1),
    ]
    assert merged.execute("SELECT count(*) FROM measurements").fetchone() == (4,)


def test_concurrent_writers_and_a_kill_lose_nothing(shohin, tmp_path):
    slow = shohin.start("parity", "--backend", "cpu", "--tokens", 1024)
    writers = [shohin.start("verify") for _ in range(8)]
    next(line for line in slow.stderr if b"parity.logits:" in line)
    slow.kill()
    assert [(writer.communicate(), writer.returncode)[1] for writer in [*writers, slow]] == [0] * 8 + [-9]
    stored = sqlite3.connect(tmp_path / "results.db").execute(
        "SELECT command, run_verdict, check_name, count(DISTINCT run_id) FROM measurements GROUP BY 1, 2, 3"
    )
    assert stored.fetchall() == [("parity", None, "parity.blocks", 1), ("verify", "pass", "verify", 8)]


def test_a_long_name_is_cut_between_characters(shohin, tmp_path):
    (tmp_path / "claims.csv").write_text("model,metric,value\nBonsai-27B,tg128,6.1\n")
    (figure,) = shohin.json("import", "claims.csv", "--hardware", "x" + "盆" * 400)["figures"]
    assert figure["hardware"] == "x" + "盆" * 333
    assert f"hardware: x{'盆' * 47} against" in shohin("compare", 1).stdout
