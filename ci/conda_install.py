"""Install conda-forge packages into a folder, for what the system has too old.

usage: conda_install.py PREFIX SPEC...
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_packages(prefix: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_packages(Path(sys.argv[1]).resolve(), sys.argv[2:]))
