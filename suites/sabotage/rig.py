"""Runs each command of the table on a subject, which is Mame and the program with something changed."""

import hashlib
import json
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mock_server import Mock
from model_file import ModelFile
from serving import CHAT, Client, Json

ROOT = Path(__file__).resolve().parents[2]
MAME = ROOT / "suites" / "mame" / "mame-Q1_0.gguf"
CPU = ("--backend", "cpu", "-t", "1", "-b", "64")
GPU = ("--backend", "vulkan", "-t", "1", "-b", "64", "--gpu-kernels", "dot")
# A software GPU is slow, so its server and the baseline both have a context that leaves out the long prompts.
SHORT_CONTEXT = ("-c", "192")
UNTIMED = ("-p", "0", "-n", "0")

Reply = Json | list[Any]
# Gets a request and a function that asks the sound server, and gives the reply for the client.
Tamper = Callable[[Json, Callable[[Json], Any]], Reply]


@dataclass
class Subject:
    edit: Callable[[ModelFile], object] | None = None
    name: str = "my-model.gguf"
    template: tuple[str, str] | None = None  # A part of Mame's chat template, and what takes its place.
    shader: tuple[str, str, str] | None = None  # A shader, a pattern in its source, and what takes its place.
    engine_flags: Sequence[str] = CPU
    serve_flags: Sequence[str] = ()
    tamper: Tamper | None = None
    script: str = ""  # Shell lines before the program starts. They can use "$@" and the function `real`.
    gate_flags: Sequence[str] = UNTIMED


@dataclass
class Outcome:
    code: int
    causes: set[str] = field(default_factory=set)  # The rows that did not pass, or "refused".
    output: str = ""


def forward(client: Client, body: Json) -> Any:
    path = CHAT if "messages" in body else "/v1/completions"
    if not body.get("stream"):
        return client.json(path, body)
    return [event for event in client.events(path, body) if event != ": keep-alive"]


class Rig:
    """`sound` is a rig on the unchanged subject, whose server and stored baseline are shared."""

    def __init__(self, shohin: Any, subject: Subject, sound: "Rig | None" = None) -> None:
        self.shohin, self.subject, self.sound = shohin, subject, sound or self
        self.folder: Path = shohin.folder
        file = ModelFile(MAME)
        if subject.edit:
            subject.edit(file)
        self.model = file.save(self.folder / subject.name)
        self.env = self._plant_shader(*subject.shader) if subject.shader else {}
        self.template_flags = self._plant_template(*subject.template) if subject.template else []
        self.serve_flags = [*self.template_flags, *subject.serve_flags]
        self.program = self._write_program()
        self._servers: dict[Sequence[str], Client] = {}
        self._history: Path | None = None

    def _plant_template(self, old: str, new: str) -> list[str]:
        source = MAME.with_name("mame.jinja").read_text()
        assert old in source
        (self.folder / "template.jinja").write_text(source.replace(old, new))
        return ["--chat-template-file", str(self.folder / "template.jinja")]

    def _plant_shader(self, name: str, pattern: str, replacement: str) -> dict[str, str]:
        shaders = shutil.copytree(ROOT / "shaders", self.folder / "shaders")
        source, count = re.subn(pattern, replacement, (shaders / f"{name}.comp").read_text(), count=1)
        assert count == 1, f"{name}.comp no longer has {pattern}"
        (shaders / f"{name}.comp").write_text(source)
        build = Path(self.shohin.program).parent
        includes = "-P#extension GL_GOOGLE_include_directive : require"
        compiler = [str(ROOT / "build/deps/tools/bin/glslang"), "--quiet", "--target-env", "vulkan1.2", includes]
        subprocess.run([*compiler, "-o", self.folder / "faulty.spv", shaders / f"{name}.comp"], check=True)
        return {
            "LD_LIBRARY_PATH": str(build / "watching_loader"),
            "SOUND_SHADER": str(build / "shaders" / f"{name}.spv"),
            "FAULTY_SHADER": str(self.folder / "faulty.spv"),
        }

    def _write_program(self) -> Path:
        """The subject as a program for `gate`. Flags that come last win, so it runs its own model in its own way."""
        real = shlex.quote(str(self.shohin.program))
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.env.items())
        model = shlex.join(["-m", str(self.model)])
        engine = shlex.join(self.subject.engine_flags)
        path = self.folder / "program"
        path.write_text(
            f"#!/usr/bin/env bash\n{exports}"
            f'case $1 in\n  verify) set -- "$@" {model} ;;\n  parity) set -- "$@" {model} {engine} --tokens 4 ;;\n'
            f'  serve) set -- "$@" {model} {engine} {shlex.join(self.serve_flags)} ;;\n'
            f'  *) set -- "$@" {model} {engine} ;;\nesac\n'
            f'real() {{ {real} "$@"; }}\n{self.subject.script}\nexec {real} "$@"\n'
        )
        path.chmod(0o755)
        return path

    def _run(self, *arguments: object, after: Sequence[str] = ()) -> Outcome:
        process = self.shohin.start(*arguments, "--json", *after, env=self.env if arguments[0] != "gate" else {})
        out, errors = (stream.decode(errors="replace") for stream in process.communicate())
        if process.returncode == 2:
            return Outcome(2, {"refused"}, errors)
        rows = [
            row
            for row in json.loads(out)["checks"]
            if row["verdict"] == ("inconclusive" if process.returncode == 3 else "fail")
        ]
        said = "\n".join(f"{row['name']}: {row['reason']}" for row in json.loads(out)["checks"])
        return Outcome(process.returncode, {row["name"] for row in rows}, said)

    def server(self, *more_flags: str) -> Client:
        if more_flags not in self._servers:
            flags = (*self.subject.engine_flags, *self.serve_flags, *more_flags, "--no-self-check")
            self._servers[more_flags] = self.shohin.serve("-m", self.model, *flags, env=self.env)
        return self._servers[more_flags]

    def _proxy(self, tamper: list[Tamper]) -> Mock:
        upstream = self.sound.server()
        return Mock(lambda body: tamper[-1](body, lambda changed: forward(upstream, changed)), model="mame")

    def _with_url(self, run: Callable[[str], Outcome]) -> Outcome:
        if not self.subject.tamper:
            return run(self.server().url)
        proxy = self._proxy([self.subject.tamper])
        try:
            return run(proxy.url)
        finally:
            proxy.close()

    def _gate(self, *flags: object) -> Outcome:
        return self._run("gate", "--tools-seconds", 1, "--max-pairs", 10, *self.subject.gate_flags, *flags)

    def _start_server(self, *flags: object) -> Outcome:
        command = ("serve", "-m", self.model, *self.subject.engine_flags, "--port", 0, "--json", *flags)
        process = self.shohin.start(*command, env=self.env)
        ready = process.stdout.readline()
        if ready:
            process.terminate()
        errors = process.communicate()[1].decode()
        return Outcome(process.returncode, set() if ready else {"refused"}, errors)

    def _stored_baseline(self) -> Path:
        """A database in which this rig has been gated once."""
        if not self._history:
            self._history = self.folder / "history.db"
            assert self._gate("-m", self.model, "--candidate", self.program, "--db", self._history).code == 3
        return self._history

    def verify(self) -> Outcome:
        return self._run("verify", "-m", self.model, "--sha256", hashlib.sha256(MAME.read_bytes()).hexdigest())

    def pinned_serve(self) -> Outcome:
        return self._start_server("--sha256", hashlib.sha256(MAME.read_bytes()).hexdigest())

    def serve(self) -> Outcome:
        return self._start_server(*self.serve_flags)

    def check(self) -> Outcome:
        quick = ("--tokens", 4, "--tools-seconds", 1, "-p", 0, "-n", 2, "-r", 1)
        return self._run("check", "-m", self.model, *self.subject.engine_flags, *quick)

    def parity(self) -> Outcome:
        return self._run("parity", "-m", self.model, *self.subject.engine_flags, "--tokens", 4)

    def tools(self) -> Outcome:
        # Each trial that hangs takes several seconds, so one is enough.
        cases = ("--cases", 1, "--timeout", 2) if "--timeout" in self.subject.gate_flags else ("--cases", 8)
        flags = ("--suite", "shohin", "--sample", 60, "-n", 200, *cases)
        return self._with_url(lambda url: self._run("tools", "--url", url, *flags))

    def gate_programs(self) -> Outcome:
        return self._gate("-m", self.model, "--baseline", self.sound.program, "--candidate", self.program)

    def gate_urls(self) -> Outcome:
        if "vulkan" in self.subject.engine_flags:
            urls = [rig.server(*SHORT_CONTEXT).url for rig in (self.sound, self)]
            return self._gate("--baseline", urls[0], "--candidate", urls[1], "--tools-seconds", 0, "--timeout", 600)
        return self._with_url(lambda url: self._gate("--baseline", self.sound.server().url, "--candidate", url))

    def gate_history(self) -> Outcome:
        if not self.subject.tamper:
            database = self.folder / "copy.db"
            if self.subject.gate_flags == UNTIMED:
                shutil.copy(self.sound._stored_baseline(), database)
            else:
                assert self._gate("-m", self.model, "--candidate", self.sound.program, "--db", database).code == 3
            return self._gate("-m", self.model, "--candidate", self.program, "--db", database)
        # A server's history belongs to its URL, so the proxy is honest at first.
        tampers: list[Tamper] = [lambda body, ask: ask(body)]
        proxy = self._proxy(tampers)
        try:
            assert self._gate("--candidate", proxy.url, "--timeout", 60).code == 3
            tampers.append(self.subject.tamper)
            return self._gate("--candidate", proxy.url)
        finally:
            proxy.close()


# By the headings of the table in the manual.
COMMANDS: dict[str, Callable[[Rig], Outcome]] = {
    "verify --sha256": Rig.verify,
    "serve --sha256": Rig.pinned_serve,
    "serve": Rig.serve,
    "check": Rig.check,
    "parity": Rig.parity,
    "tools": Rig.tools,
    "gate (programs)": Rig.gate_programs,
    "gate (URLs)": Rig.gate_urls,
    "gate (history)": Rig.gate_history,
}
