"""The flags of serve and chat."""

import pytest
from serving import gist

CPU = ("--backend", "cpu")
HELLO = "Hello! I am Mame, a tiny model for testing inference engines."
THOUGHT = "No tool is needed here. I can answer directly."


def test_a_llama_server_command_line_works_as_it_is(shohin, mame):
    flags = (
        "-a tiny -c 0 -ngl 99 -dev none -t 2 -np 2 -b 4096 -ub 64 -n 40 -fa on -ctk q8_0 -ctv q4_0 --temp .7 "
        "--top-k 20 --top-p 0.9 --min-p 0 --seed -1 --metrics --jinja --no-mmap --reasoning off "
        "--reasoning-format auto --reasoning-budget -1"
    )
    server = shohin.serve("-m", mame / "mame-Q1_0.gguf", *flags.split(), env={"LLAMA_ARG_CACHE_RAM": "0"})
    props = server.json("/props")
    assert [props["conditions"][f"engine.{name}"] for name in ("kv_type", "batch")] == ["q8_0/q4_0", "64"]
    assert (props["default_generation_settings"]["n_ctx"], props["cached_prefixes"]) == (8192, 0)
    assert (
        props["default_generation_settings"]["params"].items()
        >= {"temperature": 0.7, "top_k": 20, "max_tokens": 40}.items()
    )
    assert gist(server.choice("Hi")["message"]) == ("", HELLO, [])
    assert "change nothing here: --jinja --metrics --no-mmap --flash-attn" in server.log


def test_profiles_lie_between_the_servers_defaults_and_the_request(shohin, tmp_path):
    (tmp_path / "profiles.json").write_bytes(
        b'\xef\xbb\xbf{\r\n"Voice": {"reasoning_effort": "none", "stop": "!"}}\r\n'
    )
    server = shohin.serve(
        *CPU,
        "--reasoning-budget",
        6,
        "--profiles",
        "profiles.json",
        "--profile",
        'terse={"max_tokens": 9}',
        "--profile",
        "b={}",
    )
    assert [entry["id"] for entry in server.json("/v1/models")["data"][1:]] == ["agent", "Voice", "terse", "b"]
    assert gist(server.choice("Hi", model="voice")["message"]) == ("", "Hello", [])
    assert server.choice("Hi", model="voice", stop=[])["message"]["content"] == HELLO
    assert server.chat("Hi", model="terse")["usage"]["completion_tokens"] == 9
    assert server.chat("Hi", model="agent")["usage"]["completion_tokens_details"]["reasoning_tokens"] == 6


@pytest.mark.parametrize(("form", "apart"), [("none", ""), ("deepseek-legacy", THOUGHT)])
def test_reasoning_can_stay_in_the_content(shohin, form, apart):
    server = shohin.serve(*CPU, "--reasoning-format", form)
    for stream in (False, True):
        assert gist(server.choice("Hi", stream)["message"]) == (apart, f"<think>\n{THOUGHT}\n</think>\n\n{HELLO}", [])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--profile", 'a={"temprature": 1}'], "the profile a.temprature is not a known field"),
        (["--profile", "a"], "not NAME=JSON"),
        (["--temp", "9"], "temperature must be a number from 0 to 2"),
        (["--temp", "0,7"], "--temp is '0,7'"),
        (["-ctk", "q5_1"], "not f16, q8_0, q4_0 or f32"),
        (["--chat-template-kwargs", "{"], "--chat-template-kwargs: it is not valid JSON"),
        (["--chat-template-file", "absent"], "absent"),
        (["-hf", "owner/unknown:Q1_0"], "name one with --hf-file"),
        (["-hf", "prism-ml/Bonsai-27B-gguf:q1_0"], "Bonsai-27B-Q1_0.gguf"),
    ],
)
def test_a_bad_flag_is_named(shohin, tmp_path, flags, cause):
    assert cause in shohin.refusal(
        "serve", "--port", 0, *CPU, *flags, env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    )


def test_chat_remembers_and_shows_reasoning_and_speed(shohin):
    lines = b"My code word is tuspunhe.\r\n\nWhat is my code word?\n"
    result = shohin("chat", *CPU, "--temp", 0, stdin=lines)
    assert result.stdout.startswith("I will remember it.\n") and "tuspunhe" in result.stdout
    assert all(part in result.stderr for part in ("I should keep this in mind.", "[TTFT ", "tokens/s"))
    talk = shohin.json(
        "chat", *CPU, "--temp", 0, "--use", "voice", "-sys", "Be brief.", stdin=b"a\n/clear\nHi\n/exit\nb\n"
    )
    assert [(m["content"], m.get("reasoning_content", "")) for m in talk["messages"]] == [
        ("Be brief.", ""),
        ("Hi", ""),
        (HELLO, ""),
    ]


def test_chat_goes_on_after_a_message_that_does_not_fit(shohin):
    result = shohin("chat", *CPU, "--temp", 0, "-c", 128, stdin=b"and " * 200 + b"\nHi\n", code=2)
    assert (result.stdout, "raise -c" in result.stderr) == (HELLO + "\n", True)
