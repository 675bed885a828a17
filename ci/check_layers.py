"""Fails if a source file includes a header from a layer that is not below its own, or from one that is barred to it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# From the bottom up. A folder may include its own headers and those of earlier rows.
LAYERS = [
    ["engine/include", "results"],
    ["engine/platform"],
    ["engine/gguf"],
    ["engine/model", "reference"],
    ["engine/cpu", "engine/vulkan", "engine/text"],
    ["engine/runtime"],
    ["engine/scheduler"],
    ["engine/conversation"],
    ["engine/api", "server"],
    ["harness/common", "harness/sensors"],
    ["harness/checkpoint", "harness/synth"],
    ["harness/hub", "harness/record", "harness/soundness"],
    ["harness/subject"],
    ["harness/load", "harness/parity", "harness/speed", "harness/tools"],
    ["harness/run"],
    ["harness/compare", "harness/gate", "harness/lab"],
    ["harness/cli"],
]
RANKS = {folder: rank for rank, row in enumerate(LAYERS) for folder in row}


def folder_of(path: str) -> str | None:
    return next((folder for folder in RANKS if path.startswith(folder + "/")), None)


def complaint(source: str, header: str) -> str | None:
    own = folder_of(source)
    other = folder_of(header) or folder_of(f"engine/{header}") or folder_of(f"engine/include/{header}")
    if own is None:
        return "its folder is in no layer of ci/check_layers.py"
    if other in (None, own) or (other == "engine/include" and not header.startswith("shohin/")):
        return None
    assert other is not None
    if other == "results" and not own.startswith("harness/"):
        return "only the harness may use results/"
    # A mistake that the engine shared with the reference would pass every parity check.
    if other == "reference" and not own.startswith("harness/"):
        return "only the harness may use the reference"
    return None if RANKS[other] < RANKS[own] else f"{other}/ is not below {own}/"


def main() -> int:
    complaints = [
        f"{source} includes {header}: {why}"
        for top in ("engine", "harness", "reference", "results", "server")
        for path in sorted((ROOT / top).rglob("*"))
        if path.suffix in (".cpp", ".h") and (source := path.relative_to(ROOT).as_posix())
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
        if (why := complaint(source, header))
    ]
    for line in complaints:
        print(line, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
