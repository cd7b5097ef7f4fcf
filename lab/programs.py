"""Installs and finds the Go programs: `python -m lab.programs` puts conda-forge's builds in `.lab/`."""

import asyncio
import os
import sys
from pathlib import Path

PACKAGES = ("kubernetes-server==1.34.3", "kubernetes-client==1.34.3", "etcd==3.4.16", "grpcurl==1.9.3")
PREFIX = Path(__file__).resolve().parent.parent / ".lab"


class MissingProgramError(Exception):
    pass


def program(name: str) -> str:
    path = Path(os.environ.get("LAB_BIN", PREFIX / "bin")) / name
    if not path.exists():
        raise MissingProgramError(f"{path} is missing; `make test` installs it")
    return str(path)


async def install() -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], PACKAGES, virtual_packages=VirtualPackage.detect())
    await install(records, PREFIX, show_progress=False)


def main() -> None:
    stamp = PREFIX / "installed.txt"
    wanted = "\n".join(PACKAGES)
    if "LAB_BIN" in os.environ or (stamp.exists() and stamp.read_text() == wanted):
        return
    print("Installing", ", ".join(PACKAGES), file=sys.stderr)
    asyncio.run(install())
    stamp.write_text(wanted)


if __name__ == "__main__":
    main()
