"""The planted faults and the honest variations. Run this file to print the tables of docs/sabotage.md."""

from dataclasses import dataclass

from sabotage import file_faults as files
from sabotage import server_faults as servers
from sabotage.rig import COMMANDS, CPU, GPU, UNTIMED, Subject

PASSES = "passes"


@dataclass
class Case:
    kind: str
    description: str
    subject: Subject
    expected: dict[str, str]  # For each command, the row that names the fault, "refused", or PASSES.


def gates(row: str, urls: str = "") -> dict[str, str]:
    return {"gate (programs)": row, "gate (URLs)": urls or row, "gate (history)": row}


PINNED = {"verify --sha256": "verify", "serve --sha256": "refused"}
DAMAGED = PINNED | {"check": "model.weights", "parity": "model.weights"}
DEAD = {"serve": "refused"} | gates("model.weights", "gate.answers")
UNLOADABLE = {"serve": "refused", "gate (programs)": "model.weights", "gate (history)": "model.weights"}
ANSWERS = gates("gate.answers")
SERVER = {"gate (URLs)": "gate.answers", "gate (history)": "gate.answers"}
PROTOCOL = SERVER | {"tools": "tools.protocol"}
# The budget is so wide that no noise decides a verdict.
TIMED = ("-p", "32", "-n", "8", "--small-model", "--budget", "300")


def programs(row: str) -> dict[str, str]:
    return {"gate (programs)": row, "gate (history)": row}


def kernel(row: str) -> dict[str, str]:
    return {"check": row, "parity": row} | programs(row)


def header(key: str, value: float) -> Subject:
    return Subject(lambda file: file.set_value(key, value))


def on_gpu(part: str) -> tuple[str, ...]:
    return (*GPU, "--place", f"all=cpu,{part}=gpu")


def shader(name: str, pattern: str, replacement: str, part: str) -> Subject:
    return Subject(shader=(name, pattern, replacement), engine_flags=on_gpu(part))


def all_pass(*commands: str) -> dict[str, str]:
    return dict.fromkeys(commands, PASSES)


FAULTS = [
    Case(
        "file",
        "One flipped bit, under a listed name",
        Subject(files.flip_a_bit, "mame-Q1_0.gguf"),
        PINNED | {"check": "verify"} | gates("verify"),
    ),
    Case("file", "One flipped bit, under an unlisted name", Subject(files.flip_a_bit), PINNED | gates("gate.model")),
    Case(
        "file",
        "The file is cut short",
        Subject(files.cut_short),
        PINNED | dict.fromkeys(("serve", "check", "parity"), "refused") | programs("refused"),
    ),
    Case("file", "The second half is zeros", Subject(files.zero_second_half), DAMAGED | DEAD),
    Case("file", "Every matrix is zero", Subject(files.zero_all_matrices), DAMAGED | DEAD),
    Case(
        "file",
        "One 4 KiB page of the embedding is zero",
        Subject(files.zero_a_page),
        DAMAGED | gates("model.weights", "gate.model"),
    ),
    Case(
        "file",
        "One token's embedding has a NaN",
        Subject(files.nan_in_embedding),
        DAMAGED | gates("model.weights", "gate.model"),
    ),
    Case("file", "One scale of a matrix is infinite", Subject(files.infinite_scale), DAMAGED | UNLOADABLE),
    Case(
        "file",
        "Every token gets the same logit",
        Subject(files.equal_output_rows),
        PINNED
        | {"serve": "refused", "check": "model.logits", "parity": "model.logits"}
        | gates("model.logits", "gate.answers"),
    ),
    Case("file", "One matrix has random signs", Subject(files.scramble_signs), PINNED | ANSWERS),
    Case("file", "It is another model", Subject(files.swap_in_another_model), PINNED | ANSWERS),
    Case(
        "header", "The RoPE base is 10,000 and not 10,000,000", header("qwen35.rope.freq_base", 1e4), PINNED | ANSWERS
    ),
    Case(
        "header", "RMSNorm's epsilon is 0.01", header("qwen35.attention.layer_norm_rms_epsilon", 0.01), PINNED | ANSWERS
    ),
    Case("header", "A comma ends the reply", header("tokenizer.ggml.eos_token_id", 11), PINNED | ANSWERS),
    Case(
        "template",
        "The file's template has a syntax error",
        Subject(lambda file: file.replace_text("{%- endfor %}", "{%- end %}")),
        PINNED | {"serve": "refused", "check": "tools"} | programs("refused"),
    ),
    Case(
        "template",
        "It drops the tools",
        Subject(template=("{%- if tools %}", "{%- if false %}")),
        ANSWERS | {"tools": "tools.protocol"},
    ),
    Case(
        "template",
        "It drops system messages",
        Subject(template=("    {%- else %}", '    {%- elif m.role != "system" %}')),
        ANSWERS,
    ),
    Case(
        "template",
        "It drops tool results",
        Subject(template=('"\\n<tool_response>\\n" ~ m.content', '"\\n<tool_response>\\n"')),
        ANSWERS,
    ),
    Case(
        "template",
        "It gives the reply the user's role",
        Subject(template=("assistant\\n<think>", "user\\n<think>")),
        ANSWERS,
    ),
    Case(
        "kernel",
        "Attention merges its splits wrongly",
        shader("attention_merge", r"value / total", "value / (total + 1)", "3"),
        kernel("parity.blocks") | {"serve": "refused", "gate (URLs)": "gate.answers"},
    ),
    Case(
        "kernel",
        "DeltaNet is wrong only in batches of 64 or more",
        shader("deltanet_scan", r"return faded \* ", "return -faded * ", "0"),
        kernel("parity.blocks") | {"serve": "refused", "gate (URLs)": "gate.answers"},
    ),
    Case(
        "kernel",
        "The GPU names the wrong top tokens",
        shader("top_k", r"uvec2\(tokens\[i\],", "uvec2(tokens[i] / 2,", "head"),
        kernel("parity.top_k") | {"serve": "refused", "gate (URLs)": "gate.answers"},
    ),
    Case(
        "kernel",
        "The GPU's top-k is wrong only beyond token 32,768",
        shader("top_k", r"run \+= GROUPS", "run += runs", "head"),
        kernel("parity.top_k"),
    ),
    Case("server", "It answers gibberish", Subject(tamper=servers.editing_text(lambda text: text[::-1])), SERVER),
    Case(
        "server",
        "It answers gibberish, and has no logprobs",
        Subject(tamper=servers.without_logprobs(servers.editing_text(lambda text: text[::-1]))),
        SERVER,
    ),
    Case("server", "Its replies are empty", Subject(tamper=servers.editing_text(lambda text: "")), SERVER),
    Case(
        "server",
        "It garbles non-ASCII text",
        Subject(tamper=servers.editing_text(lambda text: text.encode().decode("latin-1"))),
        SERVER,
    ),
    Case("server", "It stops after one token", Subject(tamper=servers.with_fields(max_tokens=1)), PROTOCOL),
    Case(
        "server",
        "It samples when asked for greedy output",
        Subject(tamper=servers.with_fields(temperature=1.5, top_p=1, min_p=0, seed=1)),
        SERVER,
    ),
    Case("server", "It adds a repetition penalty", Subject(serve_flags=("--repeat-penalty", "1.3")), ANSWERS),
    Case(
        "server",
        "It hangs on requests with tools",
        Subject(tamper=servers.hang_on_tools, gate_flags=(*UNTIMED, "--timeout", "2")),
        PROTOCOL,
    ),
    Case("server", "It fails on long prompts", Subject(tamper=servers.fail_on_long_prompts), SERVER),
    Case("server", "It silently cuts long conversations", Subject(tamper=servers.keep_only_last_message), SERVER),
    Case("server", "It drops tool calls", Subject(tamper=servers.editing_choices(servers.drop_calls)), PROTOCOL),
    Case(
        "server",
        "A call's arguments are broken JSON",
        Subject(tamper=servers.editing_choices(servers.break_arguments)),
        PROTOCOL,
    ),
    Case(
        "server",
        "A call's arguments have a wrong digit",
        Subject(tamper=servers.editing_choices(servers.change_arguments)),
        SERVER,
    ),
    Case("server", "Its streams end without `[DONE]`", Subject(tamper=servers.cut_streams), PROTOCOL),
    Case(
        "server",
        "It waits half a second before each timed reply",
        Subject(tamper=servers.slow_timed_requests, gate_flags=TIMED),
        {"gate (URLs)": "gate.ttft", "gate (history)": "gate.ttft"},
    ),
    Case(
        "server",
        "Only its timed replies stop after one token",
        Subject(tamper=servers.stop_timed_requests_early, gate_flags=TIMED),
        {"gate (URLs)": "gate.tpot", "gate (history)": "gate.tpot"},
    ),
    Case(
        "process", "It crashes in `parity`", Subject(script="[[ $1 != parity ]] || kill -SEGV $$"), programs("parity")
    ),
    Case(
        "process",
        "It prints a pass and then crashes",
        Subject(script='[[ $1 != parity ]] || { real "$@"; kill -ABRT $$; }'),
        programs("parity"),
    ),
    Case(
        "process",
        "It exits with 0 and prints nothing",
        Subject(script="[[ $1 != parity ]] || exit 0"),
        programs("parity"),
    ),
    Case(
        "process",
        "It runs another check in place of parity",
        Subject(script='[[ $1 != parity ]] || set -- "$@" --perplexity --chunk 8 --chunks 1'),
        programs("parity"),
    ),
    Case(
        "process",
        "Its server never gets ready",
        Subject(script="[[ $1 != serve ]] || exec sleep 60", gate_flags=(*UNTIMED, "--timeout", "8")),
        programs("gate.answers"),
    ),
    Case(
        "process",
        "Its benchmark leaves out decoding",
        Subject(script='[[ $1 != bench ]] || set -- "$@" -n 0', gate_flags=TIMED),
        {"gate (programs)": "gate.tg"},
    ),
    Case(
        "process",
        "It falls back to the scalar kernels",
        Subject(script='[[ $1 != bench ]] || set -- "$@" --cpu-kernels portable', gate_flags=TIMED),
        {"gate (programs)": "gate.pp"},
    ),
]

HONEST = [
    Case("none", "Nothing has changed", Subject(), all_pass(*COMMANDS)),
    Case("file", "The file has its listed name", Subject(name="mame-Q1_0.gguf"), all_pass("check", *ANSWERS)),
    Case(
        "file",
        "Ten rows of two matrices are dead",
        Subject(files.kill_a_few_rows),
        all_pass("serve", "check", "parity"),
    ),
    Case(
        "file", "Sixty tokens have zero rows", Subject(files.zero_unused_tokens), all_pass("serve", "check", "parity")
    ),
    Case("engine", "Two threads", Subject(engine_flags=(*CPU, "-t", "2")), all_pass(*ANSWERS)),
    Case("engine", "Batches of 20 tokens", Subject(engine_flags=(*CPU, "-b", "20")), all_pass(*ANSWERS)),
    Case(
        "engine",
        "A q8_0 KV cache",
        Subject(engine_flags=(*CPU, "-ctk", "q8_0", "-ctv", "q8_0")),
        all_pass("serve", *ANSWERS),
    ),
    Case(
        "engine",
        "The scalar CPU kernels",
        Subject(engine_flags=(*CPU, "--cpu-kernels", "portable")),
        all_pass("gate (URLs)"),
    ),
    Case(
        "engine",
        "Vulkan for two layers and the head",
        Subject(engine_flags=on_gpu("3=gpu,0=gpu,head")),
        all_pass("serve", "parity", "gate (URLs)"),
    ),
    Case(
        "server",
        "No prefix cache, and one slot",
        Subject(serve_flags=("--cache-ram", "0", "-np", "1")),
        all_pass("gate (URLs)"),
    ),
    Case(
        "server",
        "Speculative decoding",
        Subject(serve_flags=("--draft-max", "7", "--draft-cost", "0.05")),
        all_pass("gate (URLs)"),
    ),
    Case(
        "server",
        "Another engine, without logprobs",
        Subject(tamper=servers.with_fields(logprobs=None, top_logprobs=None)),
        all_pass("tools", *SERVER),
    ),
]


def markdown(cases: list[Case], heading: str) -> str:
    def cell(case: Case) -> str:
        commands_by_row: dict[str, list[str]] = {}
        for command in filter(case.expected.__contains__, COMMANDS):
            commands_by_row.setdefault(case.expected[command], []).append(command)
        names = {PASSES: "", "refused": ": refused"}
        return "<br>".join(
            f"{', '.join(commands)}{names.get(row, f': `{row}`')}" for row, commands in commands_by_row.items()
        )

    rows = [f"| {case.kind} | {case.description} | {cell(case)} |\n" for case in cases]
    return f"| Kind | {heading} |\n|---|---|---|\n" + "".join(rows)


def tables() -> list[str]:
    return [
        markdown(FAULTS, "Fault | Commands, and the row that names it"),
        markdown(HONEST, "Variation | Commands that pass"),
    ]


if __name__ == "__main__":
    print("\n".join(tables()))
