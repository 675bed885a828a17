"""Chat templates must give the same bytes as they do in Transformers."""

import itertools
import json
import subprocess
from pathlib import Path

import jinja2
import pytest
from transformers.utils.chat_template_utils import render_jinja_template

ROOT = Path(__file__).resolve().parents[2]
OWN = [ROOT / "suites" / "mame" / "mame.jinja", *sorted((ROOT / "suites" / "templates").glob("*.jinja"))]
# The published templates are other people's files, so they are tested only where a copy lies beside the checkout.
PUBLISHED = ROOT.parent / "shared" / "data" / "templates"
NAMES = ["bonsai-2-27b", "bonsai-small", "qwen3.5-nothink", "qwen3.5-think", "qwen3.6", "qwen3", "smollm2-instruct"]
VARIABLES = [
    {},
    {"enable_thinking": False, "preserve_thinking": True},
    {"enable_thinking": True, "preserve_thinking": False, "reasoning_effort": "low"},
]
AWKWARD = {
    "text": 'a "b"\n\t<é>&\x01\x7f\\ 盆\u2028',
    "numbers": [0, -7, 1.0, 0.1, 1e16, 1e15, 1e-5, 0.0001, -2.5e300],
    "yes": True,
    "nothing": None,
    "half": 0.5,
    "nested": {"z": [], "a": {}},
}
CALL = {"type": "function", "function": {"name": "f", "arguments": AWKWARD}}
CONVERSATION = [
    {"role": "system", "content": " \u3000Be brief.\x1c\x85\xa0\n"},
    {"role": "user", "content": "\u200bOne\u180e "},
    {"role": "assistant", "content": "<think>\n\nhm\n</think>\n\n Done </think> twice\n"},
    {"role": "user", "content": ""},
    {"role": "assistant", "content": "First:", "reasoning_content": "\nwhy\n", "tool_calls": [CALL, CALL]},
    {"role": "tool", "content": "1"},
    {"role": "tool", "content": " 2 "},
    {"role": "user", "content": "<tool_response>3</tool_response>"},
]
SNIPPETS = [
    "a\r\n  {% if 1 %}\n b\n  {%+ endif +%}\nc {# x #}\n {#- y -#} d {{- ' e ' -}} \n {{ 'f' }}\n\n",
    "{{ 7 // -2 }} {{ -7 % 3 }} {{ 7 / 2 }} {{ 1 + 2 * 3 - 1.5 }} {{ 1 ~ 2 * 2 }} {{ 'a' 'b' < 'b' }} {{ 1 == true }}",
    "{% set s = 'é盆栽xy' %}{{ s|length }} {{ s[1] }} {{ s[-2:] }} "
    "{{ s[::-2] }} {{ s[9:] }} {{ s[3:-9:-1] }} {{ s[9] }}",
    "{{ [1, 'it\\'s', none, {'a': {'b': false}}] }} {{ {'a': [1, {}], 'b': 2}|tojson(indent=2) }} {{ [1] + [2] }}",
    "{% for i in range(9, 0, -2) if i != 5 %}{% if i == 7 %}{% continue %}{% elif i == 1 %}{% break %}{% endif %}"
    "{{ loop.index }}/{{ loop.length }}/{{ loop.revindex }}:{{ i }} {% endfor %}"
    "{% for x in no %}{% else %}none{% endfor %}",
    "{% set x = 1 %}{% for i in [1, 2] %}{{ x }}{% set x = 5 %}{{ x }}{% endfor %}{{ x }}",
    "{% macro f(n, mark='!') %}{{ f(n - 1, mark=mark) if n }}{{ n }}{{ mark }}{% endmacro %}{{ f(2) }}{{ f(1, '?') }}",
    "{{ no or 'x' }} {{ 0 and 1 }} {{ no|default('d') }} {{ ''|default('e', true) }} {{ no is iterable }} {{ none.a }}",
    "{{ 'a,b,c'.split(',', 1) }} {{ 'aba'|replace('a', 'x') }} {{ 'ab'|list|join('-') }} {{ [1, 2]|last }}",
    "{{ messages[0].get('none', 4) }} {{ 'role' in messages[0] }} {{ 2 not in (1, 3) }} {{ bos_token ~ eos_token }}",
    *["{{ no.a }}", "{{ 'a' + 1 }}", "{{ 1 // 0 }}", "{% if 1 %}", "{{ 1 +}}", "{{ raise_exception('no') }}"],
]


def by_transformers(case):
    try:
        texts, _ = render_jinja_template(
            [case["messages"]],
            tools=case["tools"],
            chat_template=case["template"],
            add_generation_prompt=case["prompt"],
            bos_token="<|endoftext|>",
            eos_token="<|im_end|>",
            **case["variables"],
        )
    except (jinja2.TemplateError, TypeError, ZeroDivisionError):
        return None
    return texts[0]


def expect_same(cases):
    """Returns how many cases rendered without an error. Where Transformers raises an error, so must Shohin."""
    results = json.loads(subprocess.check_output(ROOT / "build" / "render_template", input=json.dumps(cases).encode()))
    for case, result in zip(cases, results, strict=True):
        assert result.get("text") == by_transformers(case), result
    return sum("text" in result for result in results)


@pytest.mark.parametrize("path", [*OWN, *(PUBLISHED / f"{name}.jinja" for name in NAMES)], ids=lambda path: path.stem)
def test_a_template(mame, path):
    if not path.exists():
        pytest.skip(f"there is no copy of the published template at {path}")
    chats = [(CONVERSATION[:end], [CALL] if end % 2 else None) for end in range(1, len(CONVERSATION) + 1)]
    for case in map(json.loads, (mame / "cases.jsonl").read_text().splitlines()):
        messages = [
            {**message, "content": message.get("content") or ""} for message in [*case["messages"], case["reply"]]
        ]
        chats += [(messages, case["tools"]), (messages[:-1], case["tools"])]
    cases = [
        {"template": path.read_text(), "messages": messages, "tools": tools, "variables": variables, "prompt": prompt}
        for (messages, tools), variables, prompt in itertools.product(chats, VARIABLES, [True, False])
    ]
    assert expect_same(cases) > 1000


def test_the_language():
    common = {"messages": CONVERSATION[1:2], "tools": None, "variables": {}, "prompt": True}
    assert expect_same([{"template": snippet, **common} for snippet in SNIPPETS]) == 10
