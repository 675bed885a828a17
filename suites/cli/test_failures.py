"""A full disk, a signal, a download cut short and a model file that is replaced in mid-run."""

import hashlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from large_inputs import repeat_first_run
from mock_hub import NAME
from mock_server import echoing, paced
from serving import CHAT, events_of, user, wait_for

CPU = ("--backend", "cpu", "-t", 1)
SHORT_BENCH = ("-p", 0, "-n", 4, "-r", 1)
ENDLESS_BENCH = ("-p", 0, "-n", 4000, "-r", 1000)
WORDY_LOAD = ("-p", "16", "-n", "500", "-r", "5", "--cached", "0")
OLD = b"what was there before"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full or /proc")


def with_room(shohin, kib):
    """No file can grow past this size."""
    return shohin.behind(f"ulimit -f {kib}; exec")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def finished(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out.decode(), err.decode()


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


@pytest.fixture
def small_disk(shohin, tmp_path):
    """A runner for which the folder `disk` is a file system of 1 MiB, and the path by which the test sees that."""
    (tmp_path / "disk").mkdir()
    if not shutil.which("unshare"):
        pytest.skip("a small file system needs Linux's unshare")
    mount = "mount -t tmpfs -o size=1m none disk && echo mounted && read _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", mount], cwd=tmp_path, text=True, **pipes) as holder:
        if (said := holder.stdout.readline().strip()) != "mounted":
            pytest.skip(f"a small file system cannot be mounted here: {said}")
        runner = shohin.behind(f"exec nsenter --target {holder.pid} --user --mount --wd --preserve-credentials")
        yield runner, Path(f"/proc/{holder.pid}/cwd/disk")


def fill(disk):
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free))


# A full disk.


@pytest.mark.parametrize(
    "arguments",
    [
        ("export", "-o", "out"),
        ("export", "-o", "out", "--format", "json"),
        ("report", "-o", "out"),
        ("synth", "out", "--shape", "tiny", "--force"),
        ("logits", "--tokens", "1,2", "--out", "out", *CPU),
        ("logits", "--tokens", "1,2", "--out", "out", "--blocks", "blocks", "--backend", "reference"),
    ],
    ids=lambda arguments: " ".join(map(str, arguments)),
)
def test_a_file_that_cannot_be_finished_leaves_the_old_one(shohin, tmp_path, arguments):
    shohin("verify", "--label", "x" * 1000)
    for name in ("out", "blocks"):
        (tmp_path / name).write_bytes(OLD)
    before = contents(tmp_path)
    name = "blocks" if "--blocks" in arguments else "out"
    assert with_room(shohin, 1).refusal(*arguments) == f"shohin: cannot write {name}: File too large"
    assert contents(tmp_path) == before


def test_a_full_disk_is_named_with_what_to_do(small_disk):
    shohin, disk = small_disk
    shohin("verify")
    shohin("verify", "--db", "disk/r.db")
    (disk / "out").write_bytes(OLD)
    fill(disk)
    before = contents(disk)
    for arguments, cause in [
        (("report", "-o", "disk/out"), "cannot write disk/out: No space left on device"),
        (("synth", "disk/new", "--shape", "tiny"), "disk has 0 B free, and "),
        (("logits", "--tokens", "1,2", "--out", "disk/out", *CPU), "disk has 0 B free, and 12.1 kB are needed"),
        (("verify", "--db", "disk/r.db"), "disk/r.db: database or disk is full"),
        (("merge", "results.db", "--db", "disk/r.db"), "disk/r.db: database or disk is full"),
    ]:
        complaint = shohin.refusal(*arguments)
        assert cause in complaint and "make room" in complaint
        assert contents(disk) == before


@pytest.fixture
def cramped(shohin, tmp_path):
    """The database has 500 runs, and room for the start of a load test but not for its samples."""
    shohin("verify")
    repeat_first_run(tmp_path / "results.db", 500)
    return with_room(shohin, (tmp_path / "results.db").stat().st_size // 1024 + 32)


def test_a_run_that_fills_the_database_is_still_printed(shohin, cramped, mock, tmp_path):
    earlier = shohin.json("export")
    result = cramped("load", "--url", mock(paced()).url, *WORDY_LOAD, "--json", code=2)
    printed = json.loads(result.stdout)
    assert printed["verdict"] == "pass" and len(printed["checks"][0]["samples"]) > 2000
    complaint = result.stderr.splitlines()[-1]
    assert "run 501 is printed in full and stored only in part" in complaint
    assert "results.db: disk I/O error: File too large" in complaint
    assert query(tmp_path / "results.db", "PRAGMA integrity_check") == [("ok",)]
    *kept, last = shohin.json("export")
    assert (kept, last["verdict"], "checks" in last) == (earlier, "unfinished", False)
    assert list(contents(tmp_path)) == ["results.db"]


def test_a_run_is_stored_whole_if_there_is_room_again_before_its_end(small_disk, mock):
    shohin, disk = small_disk
    # For the request of the first level and that of the second.
    events = [lambda: fill(disk), lambda: (disk / "filler").unlink()]

    def reply(body):
        if (disk / "r.db").exists():
            events.pop(0)()
        return paced()(body)

    levels = ("--streams", "1,2", "-r", 1, "--cached", 0)
    result = shohin("load", "--url", mock(reply).url, *levels, "--db", "disk/r.db", "--json")
    assert "continuing without storing: results database disk/r.db: database or disk is full" in result.stderr
    assert shohin.json("runs", 1, "--db", "disk/r.db") == json.loads(result.stdout)


def test_a_merge_that_runs_out_of_room_can_be_repeated(shohin, tmp_path):
    for name in ("other.db", "results.db"):
        shohin("verify", "--db", name)
        repeat_first_run(tmp_path / name, 4000)
    kib = (tmp_path / "other.db").stat().st_size // 1024
    assert "other.db: cannot write a temporary copy" in with_room(shohin, kib // 10).refusal("merge", "other.db")
    assert "results.db: disk I/O error: File too large" in with_room(shohin, kib * 9 // 5).refusal("merge", "other.db")
    [(kept,)] = query(tmp_path / "results.db", "SELECT count(*) - 4000 FROM runs")
    [counts] = shohin.json("merge", "other.db")
    assert 0 < kept < 4000
    assert (counts["known"], counts["extended"], counts["added"]) == (kept, 0, 4000 - kept)


def test_a_gate_prints_its_verdict_though_its_summary_does_not_fit(shohin, mock, tmp_path):
    summary = b"x" * (1024 * 1024 - 10)
    (tmp_path / "summary.md").write_bytes(summary)
    flags = ("--candidate", mock(echoing(paced())).url, "--tools-seconds", 0, "--max-pairs", 10, "--junit", "junit.xml")
    result = with_room(shohin, 1024)("gate", *flags, "--summary", "summary.md", code=2)
    assert "Verdict: inconclusive" in result.stdout
    assert "cannot write summary.md: File too large" in result.stderr
    assert (tmp_path / "summary.md").read_bytes() == summary
    assert contents(tmp_path).keys() == {"summary.md", "results.db", "junit.xml"}
    assert "cannot write summary.md" in (tmp_path / "junit.xml").read_text()


def test_a_lab_run_stops_at_an_entry_that_cannot_be_stored_and_does_it_again(shohin, cramped, mock, tmp_path):
    suite = {"servers": [{"runtime": "mock", "url": mock(paced()).url}], "flags": {"load": WORDY_LOAD}}
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    assert "File too large; run the same command again to resume" in cramped.refusal("lab", "suite.json")
    assert "checks" not in shohin.json("runs", 501)
    again = shohin.json("lab", "suite.json")
    assert (again["id"], again["verdict"], len(again["checks"])) == (501, "pass", 1)


@on_linux
def test_output_that_cannot_be_written_is_an_error_and_the_run_is_kept(shohin):
    full = shohin.behind("exec >/dev/full")
    for arguments in (("verify",), ("export",), ("tokenize", "-p", "Hi"), ("complete", "-p", "Hi", *CPU)):
        assert full.refusal(*arguments) == "shohin: cannot write to standard output: No space left on device"
    assert shohin.json("runs", 1)["verdict"] == "pass"


@on_linux
def test_a_log_that_cannot_be_written_stops_nothing(shohin):
    assert shohin.behind("exec 2>/dev/full").json("verify")["verdict"] == "pass"


def test_kernels_that_cannot_be_cached_are_no_error_but_a_tuning_file_is(small_disk):
    if "SHOHIN_REQUIRE_VULKAN" not in os.environ:
        pytest.skip("it needs the Vulkan device that ci/test sets up")
    shohin, disk = small_disk
    shohin("synth", "model.gguf", "--shape", "tiny-qwen3", "--layers", 2)
    gpu = ("--backend", "vulkan", "--gpu-kernels", "dot", "--place", "head=gpu")
    logits = ("logits", "-m", "model.gguf", "--tokens", 5, "--out", "out", *gpu)
    (disk / "shohin").mkdir()
    (disk / "times.txt").write_text("# Mine\n")
    fill(disk)
    # The validation layer would keep a cache of its own there.
    shohin.env = {**shohin.env, "XDG_CACHE_HOME": str(shohin.folder / "disk"), "SHOHIN_VULKAN_VALIDATION": ""}
    shohin(*logits)
    assert "disk/times.txt: No space left on device" in shohin.refusal(*logits, "--gpu-tuning", "disk/times.txt")
    assert {path.name for path in disk.rglob("*")} == {"shohin", "times.txt", "filler"}
    assert (disk / "times.txt").read_text() == "# Mine\n"


# Signals.


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        (("synth", "out", "--shape", "8b", "--force", "-t", 1), 1),
        (("logits", "-p", "and " * 4000, "--out", "out", "--blocks", "blocks", "--backend", "reference", "-t", 1), 2),
    ],
    ids=["synth", "logits"],
)
def test_an_interrupted_command_leaves_nothing_behind(shohin, tmp_path, arguments, files, stop):
    (tmp_path / "out").write_bytes(OLD)
    # A job in the background inherits an ignored SIGINT.
    earlier = signal.signal(stop, signal.SIG_DFL)
    process = shohin.start(*arguments, env={"TMPDIR": str(tmp_path)})
    signal.signal(stop, earlier)
    try:
        wait_for(lambda: len(list(tmp_path.rglob("*.part"))) == files)
    finally:
        process.send_signal(stop)
    assert finished(process)[0] == -stop
    assert contents(tmp_path) == {"out": OLD}


# A download cut short.


def expect_a_resumed_download(shohin, hub, kept):
    assert hub.blob.with_suffix(".incomplete").read_bytes() == hub.content[:kept]
    assert "not in the cache" in shohin.refusal("inspect", "-m", NAME, env={"HF_HUB_OFFLINE": "1"})
    assert Path(shohin.json("pull", NAME)["path"]).read_bytes() == hub.content
    assert hub.downloads[-1]["Range"] == f"bytes={kept}-"
    assert list(hub.blob.parent.iterdir()) == [hub.blob]


def test_a_download_that_runs_out_of_room_is_resumed(shohin, hub):
    assert f"{hub.blob}.incomplete: File too large" in with_room(shohin, 100).refusal("pull", NAME)
    expect_a_resumed_download(shohin, hub, 102_400)


def test_a_download_that_cannot_fit_is_not_begun(hub, small_disk):
    shohin, _ = small_disk
    assert "has 1.0 MB free, and 3.1 MB are needed" in shohin.refusal("pull", NAME, env={"HF_HUB_CACHE": "disk"})
    assert hub.downloads == []


def test_a_download_that_is_killed_is_resumed(shohin, hub):
    hub.cuts = [5000]
    hub.may_hang_up.clear()
    partial = hub.blob.with_suffix(".incomplete")
    process = shohin.start("pull", NAME)
    wait_for(lambda: partial.exists() and partial.stat().st_size == 5000)
    process.kill()
    finished(process)
    hub.may_hang_up.set()
    expect_a_resumed_download(shohin, hub, 5000)


@pytest.mark.parametrize("kept", [0, 10, 5000, -100])
def test_a_model_that_another_program_left_short_is_refused(shohin, mame, tmp_path, kept):
    (tmp_path / "mame-Q1_0.gguf").write_bytes((mame / "mame-Q1_0.gguf").read_bytes()[:kept])
    assert ("truncated" if kept else "it is empty") in shohin.refusal("check", "-m", "mame-Q1_0.gguf")
    assert "the catalogue gives" in shohin.checks("verify", "-m", "mame-Q1_0.gguf", code=1)["verify"]["reason"]


# A model file that is replaced in mid-run.


@pytest.fixture
def model(mame, tmp_path):
    return Path(shutil.copy(mame / "mame-Q1_0.gguf", tmp_path / "model.gguf"))


def rename_another_over(model):
    model.with_suffix(".new").write_bytes(b"another file")
    model.with_suffix(".new").replace(model)


def overwrite(model):
    """With a sound model of the same size, which only gives other answers."""
    with model.open("r+b") as file:
        content = bytearray(file.read())
        content[-1] ^= 1
        file.seek(0)
        file.write(content)


def truncate(model):
    os.truncate(model, 0)


in_place = pytest.mark.parametrize(("change", "cause"), [(overwrite, "written to"), (truncate, "cut short")])


def test_a_server_goes_on_with_the_file_that_it_opened(shohin, model):
    server = shohin.serve("-m", model, *CPU)
    rename_another_over(model)
    assert server.choice("Hi")["message"]["content"].startswith("Hello! I am Mame")
    assert server.json("/health") == {"status": "ok"}


@in_place
def test_a_server_whose_file_changes_ends_its_replies_and_exits(shohin, model, change, cause):
    server = shohin.serve("-m", model, *CPU, "--no-self-check")
    stream = server.open(CHAT, {"messages": user("Hi"), "ignore_eos": True, "stream": True})
    change(model)
    assert list(events_of(stream))[-1]["error"]["code"] == "model_changed"
    assert server.process.wait(60) == 2
    assert f"model.gguf has been {cause} since it was opened" in server.log.splitlines()[-1]


def test_an_idle_server_whose_file_changes_is_unhealthy(shohin, model):
    server = shohin.serve("-m", model, *CPU, "--no-self-check")
    overwrite(model)
    assert server.json("/health", status=503)["error"]["code"] == "model_changed"


@on_linux
@pytest.mark.parametrize(
    "arguments",
    [("bench", *SHORT_BENCH), ("check", *SHORT_BENCH, "--tokens", 4, "-b", 8, "--tools-seconds", 0)],
    ids=["bench", "check"],
)
def test_a_run_has_the_hash_of_the_file_that_it_ran(shohin, model, tmp_path, arguments):
    opened = hashlib.sha256(model.read_bytes()).hexdigest()
    # The locked database holds it up between opening the model and hashing it.
    with closing(sqlite3.connect(tmp_path / "results.db")) as database:
        database.execute("BEGIN EXCLUSIVE")
        process = shohin.start(*arguments, "-m", model, *CPU)
        wait_for(lambda: str(model) in Path(f"/proc/{process.pid}/maps").read_text())
        rename_another_over(model)
    code, _, log = finished(process)
    assert code == 0, log
    assert shohin.json("runs", 1)["conditions"]["model.sha256"] == opened


@in_place
@pytest.mark.parametrize(
    ("arguments", "begun"),
    [
        (("bench", *ENDLESS_BENCH), b"bench"),
        (("check", *ENDLESS_BENCH), b"verify: pass"),
        (("load", "-p", 16, "-n", 4, "-r", 100_000), b"load: c1"),
    ],
    ids=["bench", "check", "load"],
)
def test_a_run_whose_file_changes_gets_no_verdict(shohin, model, tmp_path, arguments, begun, change, cause):
    with shohin.start(*arguments, "-m", model, *CPU) as process:
        try:
            next(line for line in process.stderr if b"] " + begun in line)
            change(model)
            code, out, log = finished(process)
        finally:
            process.kill()
    assert (code, out) == (2, "")
    assert f"model.gguf has been {cause} since it was opened" in log.splitlines()[-1]
    assert query(tmp_path / "results.db", "SELECT verdict FROM runs") == [(None,)]
    assert query(tmp_path / "results.db", "SELECT name FROM checks WHERE verdict != 'pass'") == []


@in_place
@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_change_before_the_weights_are_read_is_an_error(shohin, model, tmp_path, backend, change, cause):
    os.mkfifo(tmp_path / "text")
    process = shohin.start("logits", "-m", model, "--file", "text", "--out", "out", "--backend", backend)
    # The text is opened after the model.
    with (tmp_path / "text").open("w") as text:
        change(model)
        text.write("Hi")
    code, _, log = finished(process)
    assert code == 2 and f"model.gguf has been {cause} since it was opened" in log
    assert {path.name for path in tmp_path.iterdir()} == {"model.gguf", "text"}


def test_a_gate_does_not_mix_the_times_of_two_files(shohin, tmp_path):
    run = shohin.json("verify")
    run["checks"][0]["samples"][0]["metric"] = "tg"
    (tmp_path / "first").write_text(json.dumps(run))
    run["conditions"]["model.sha256"] = "another"
    (tmp_path / "later").write_text(json.dumps(run))
    # Both sides are opened and warmed up on the first file.
    candidate = shohin.behind("echo >>calls; (($(wc -l <calls) > 4)) && cat later || cat first; exit; :").program
    flags = ("--candidate", candidate, "--calibrate", "--small-model", "-m", "model.gguf")
    assert "model.gguf has been replaced during the gate" in shohin.refusal("gate", *flags)
    assert shohin.json("runs", 2)["verdict"] == "unfinished"
