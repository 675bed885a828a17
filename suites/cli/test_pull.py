"""pull, against a small hub of our own on loopback."""

import fcntl
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "c0" * 20
NAME = "lab/models/sub/my model.gguf"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_HEAD(self):
        hub = self.server.hub
        hub.requests.append((self.command, self.path, dict(self.headers)))
        facts = {"X-Repo-Commit": COMMIT, "X-Linked-Etag": f'"{hub.etag}"', "X-Linked-Size": len(hub.content)}
        self.reply(hub.status, facts | {"Location": hub.storage_url, "Content-Length": 0})

    def do_GET(self):
        hub = self.server.hub
        if self.path != "/storage":
            return self.do_HEAD()
        hub.downloads.append(dict(self.headers))
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.ranges else 0
        body = hub.served[start:]
        extent = {"Content-Range": f"bytes {start}-{len(hub.served) - 1}/{len(hub.served)}"} if start else {}
        self.reply(206 if start else 200, {"Content-Length": len(body)} | extent)
        self.wfile.write(body[: hub.cuts.pop(0)] if hub.cuts else body)


class Hub:
    """The hub and, on another port, its storage."""

    def __init__(self, content, cache):
        self.content = self.served = content
        self.etag = hashlib.sha256(content).hexdigest()
        self.status, self.ranges, self.cuts = 302, True, []
        self.requests, self.downloads = [], []
        self.repo = cache / "models--lab--models"
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        self.url = f"http://127.0.0.1:{self.servers[0].server_port}"
        self.storage_url = f"http://127.0.0.1:{self.servers[1].server_port}/storage"
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    @property
    def blob(self):
        return self.repo / "blobs" / self.etag


@pytest.fixture
def hub(shohin, mame, tmp_path):
    hub = Hub((mame / "mame-Q1_0.gguf").read_bytes(), tmp_path / "hf" / "hub")
    shohin.env = {name: value for name, value in shohin.env.items() if not name.startswith(("HF_", "HUGGINGFACE_"))}
    shohin.env |= {"HF_ENDPOINT": hub.url + "/", "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.1"}
    yield hub
    for server in hub.servers:
        server.shutdown()
        server.server_close()


def test_a_file_lands_in_the_hugging_face_layout_and_is_fetched_once(shohin, hub):
    path = hub.repo / "snapshots" / COMMIT / "sub" / "my model.gguf"
    assert shohin("pull", NAME).stdout == f"{path}\n"
    assert str(path.readlink()) == f"../../../blobs/{hub.etag}"
    assert path.read_bytes() == hub.content
    assert (hub.repo / "refs" / "main").read_text() == COMMIT
    assert hub.requests[0][:2] == ("HEAD", "/lab/models/resolve/main/sub/my%20model.gguf")
    shohin("pull", NAME)
    assert len(hub.downloads) == 1

    hub.requests.clear()
    assert shohin.json("inspect", "-m", NAME)["file"] == str(path)
    assert shohin.json("pull", NAME, env={"HF_HUB_OFFLINE": "1"})["path"] == str(path)
    assert hub.requests == []


def test_a_model_name_is_fetched_into_the_chosen_cache(shohin, hub, tmp_path):
    checks = shohin.checks("verify", "-m", NAME, env={"HF_HUB_CACHE": str(tmp_path / "elsewhere")})
    assert "matches mame-Q1_0.gguf" in checks["verify"]["reason"]
    assert (tmp_path / "elsewhere" / hub.repo.name / "blobs" / hub.etag).exists()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_is_kept_out_of_sight_and_resumed(shohin, hub, ranges):
    hub.cuts = [1000, 500, 0, 0, 0]
    assert "Run it again to resume" in shohin.refusal("pull", NAME)
    assert not (hub.repo / "snapshots").exists()
    assert hub.blob.with_suffix(".incomplete").read_bytes() == hub.content[:1500]
    hub.ranges = ranges
    shohin("pull", NAME)
    assert hub.downloads[-1]["Range"] == "bytes=1500-"
    assert list(hub.blob.parent.iterdir()) == [hub.blob]
    assert hub.blob.read_bytes() == hub.content


def test_wrong_content_is_discarded(shohin, hub):
    hub.served = hub.content[:-1] + b"?"
    assert "does not have the hash" in shohin.refusal("pull", NAME)
    assert list(hub.blob.parent.iterdir()) == []
    hub.served = hub.content + b"more"
    assert "sent more than" in shohin.refusal("pull", NAME)


@pytest.mark.parametrize("suffix", ["", ".incomplete"])
def test_a_damaged_leftover_is_fetched_again(shohin, hub, suffix):
    hub.blob.parent.mkdir(parents=True)
    hub.blob.with_suffix(suffix).write_bytes(b"rubbish")
    shohin("pull", NAME)
    assert hub.blob.read_bytes() == hub.content


def test_a_small_file_is_verified_by_its_git_id(shohin, hub):
    hub.content = hub.served = b"{}\n"
    hub.etag = hashlib.sha1(b"blob 3\0{}\n").hexdigest()
    shohin("pull", "lab/models:config.json")
    assert hub.blob.read_bytes() == b"{}\n"


def test_a_second_process_waits_for_the_first(shohin, hub):
    lock = hub.repo.parent / ".locks" / hub.repo.name / f"{hub.etag}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        job = shohin.start("pull", NAME)
        assert b"waiting for another process" in job.stderr.readline()
        assert hub.downloads == []
    job.communicate()
    assert job.returncode == 0


def test_the_token_goes_to_the_hub_and_not_to_its_storage(shohin, hub):
    shohin("pull", NAME, env={"HF_TOKEN": "secret"})
    assert {headers["Authorization"] for _, _, headers in hub.requests} == {"Bearer secret"}
    assert "Authorization" not in hub.downloads[0]
    assert "control character" in shohin.refusal("pull", NAME, env={"HF_TOKEN": "a\r\nX-Other: b"})


def test_a_catalogue_name_is_pinned_to_its_revision_and_hash(shohin, hub):
    assert "the catalogue gives 17ef842e" in shohin.refusal("pull", "bonsai-27b")
    revision = "f10afb355f104535e3e3e98cf7ab7795c72bd292"
    assert hub.requests[0][1] == f"/prism-ml/Bonsai-27B-gguf/resolve/{revision}/Bonsai-27B-Q1_0.gguf"
    assert hub.downloads == []
    assert shohin("pull", "bonsai-27b@main").stdout.endswith("Bonsai-27B-Q1_0.gguf\n")
    assert "bonsai-2.5-27b" in shohin("pull", "--list").stdout


def test_refusals_say_what_to_do(shohin, hub):
    assert "HF_HUB_OFFLINE" in shohin.refusal("pull", NAME, env={"HF_HUB_OFFLINE": "true"})
    for status, cause in ((401, "set HF_TOKEN"), (404, "has no lab/models"), (503, "HTTP 503")):
        hub.status = status
        assert cause in shohin.refusal("pull", NAME)
    hub.status, hub.etag = 302, "../../escape"
    assert "gave no commit, hash and size" in shohin.refusal("pull", NAME)
