"""Install conda-forge packages into a folder, for what the system has too old.

usage: conda_install.py [--headers] PREFIX SPEC...

With --headers, only the named packages' headers and CMake files are taken. They are the same on every platform, so they
come from linux-64, for which every package is built.
"""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def install_packages(prefix: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


async def install_headers(prefix: Path, specs: list[str]) -> None:
    gateway = Gateway()
    newest = []
    for spec in specs:
        found = await gateway.query(["conda-forge"], ["linux-64", "noarch"], [spec], recursive=False)
        records = [record for platform in found for record in platform]
        if not records:
            sys.exit(f"conda-forge has no {spec}")
        newest.append(max(records, key=lambda record: (record.version, record.build_number)))
    with tempfile.TemporaryDirectory() as whole:
        await install(newest, target_prefix=whole, show_progress=False)
        for part in ("include", "share/cmake"):
            if Path(whole, part).exists():
                shutil.copytree(Path(whole, part), prefix / part, dirs_exist_ok=True)


if __name__ == "__main__":
    headers_only = sys.argv[1] == "--headers"
    folder, *packages = sys.argv[2 if headers_only else 1 :]
    asyncio.run((install_headers if headers_only else install_packages)(Path(folder).resolve(), packages))
    # Rattler's worker threads can still be running, and they abort an interpreter that shuts down in the usual way.
    os._exit(0)
