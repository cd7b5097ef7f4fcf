"""Installs and finds the Go programs: `python -m lab.programs` puts them in `.lab/`."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PACKAGES = (
    "kubernetes-server==1.34.3",
    "kubernetes-client==1.34.3",
    "etcd==3.4.16",
    "grpcurl==1.9.3",
    "kubernetes-helm==4.2.0",
    "runc==1.4.1",
    "prometheus==2.34.0",
)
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


def install_promtool() -> None:
    """conda-forge's Prometheus lacks it. Debian's package is only unpacked, so this needs no root."""
    target = PREFIX / "bin/promtool"
    if found := shutil.which("promtool"):
        shutil.copy(found, target)
        return
    if not shutil.which("apt-get"):
        sys.exit("Put Prometheus' promtool on the PATH; without apt it cannot be fetched.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "partial").mkdir()
        apt = [
            "apt-get",
            "-qq",
            f"-oDir::State::Lists={folder}",
            f"-oDir::Cache={folder}",
            "-oAPT::Sandbox::User=root",
        ]
        subprocess.run([*apt, "update"], check=True)
        # Later releases have a package for it alone.
        if subprocess.run([*apt, "download", "promtool"], cwd=folder, capture_output=True).returncode:
            subprocess.run([*apt, "download", "prometheus"], cwd=folder, check=True)
        subprocess.run(
            ["dpkg-deb", "--extract", next(Path(folder).glob("*.deb")), f"{folder}/files"], check=True
        )
        shutil.copy(f"{folder}/files/usr/bin/promtool", target)


def install_system_packages() -> None:
    """Only root gets them installed. For others, the tests that need them are skipped."""
    wanted = {"chromium": ("chromium", "fonts-dejavu-core"), "tc": ("iproute2",)}
    wanted |= {program: (program,) for program in sys.argv[1:]}
    missing = [each for program, packages in wanted.items() if not shutil.which(program) for each in packages]
    if not missing or os.geteuid() or not shutil.which("apt-get"):
        return
    print("Installing", ", ".join(missing), file=sys.stderr)
    quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for words in (["update"], ["install", "--yes", "--no-install-recommends", *missing]):
        subprocess.run(["apt-get", "-qq", *words], check=True, env=quiet, stdout=subprocess.DEVNULL)


def main() -> None:
    install_system_packages()
    stamp = PREFIX / "installed.txt"
    wanted = "\n".join(PACKAGES)
    if "LAB_BIN" in os.environ or (stamp.exists() and stamp.read_text() == wanted):
        return
    print("Installing", ", ".join(PACKAGES), file=sys.stderr)
    asyncio.run(install())
    install_promtool()
    stamp.write_text(wanted)


if __name__ == "__main__":
    main()
