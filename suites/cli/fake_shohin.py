"""Stands in for a shohin program in a gate. The file beside its link says how fast it is and what goes wrong."""

import json
import os
import random
import time
from typing import Any


def row(name: str, verdict: str, **values: float) -> dict[str, Any]:
    samples = [
        {"metric": key, "subject": key, "value": value, "unit": "", "limit": None} for key, value in values.items()
    ]
    return {"name": name, "verdict": verdict, "reason": "<why>|", "coverage": "", "samples": samples}


def serve(opening: str) -> None:
    from mock_server import Mock, echoing, paced

    print(json.dumps({"url": Mock(echoing(paced(), opening)).url}), flush=True)
    time.sleep(600)


def main(settings: dict[str, Any], command: str) -> int:
    if command == "serve":
        serve(settings["opening"])
    if command == "parity" and settings["parity"] == "crash":
        os.abort()
    rate = 100 / settings["time"] * random.uniform(1 - settings["noise"], 1 + settings["noise"])
    rows = {
        "verify": [row("verify", "pass")],
        "parity": [
            row(f"parity.{part}", settings["parity"] if part == "blocks" else "pass")
            for part in ("blocks", "exact", "logits")
        ],
        "bench": [row("bench.tg32", "pass", tg=rate), row("bench.counts", "pass", **settings["counts"])],
    }[command]
    conditions = {"machine.id": "m", "model.name": "any.gguf", "model.bytes": "4000000000"} | settings["conditions"]
    print(json.dumps({"conditions": conditions, "checks": rows}))
    return int(any(each["verdict"] == "fail" for each in rows))
