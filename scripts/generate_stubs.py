"""Generates the Python modules for `proto/`, or with `--check` fails if the committed ones are stale."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def generate(target: Path) -> None:
    protos = sorted(str(path) for path in (ROOT / "proto").rglob("*.proto"))
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={ROOT / 'proto'}"]
    subprocess.run([*protoc, f"--python_out={target}", f"--pyi_out={target}", *protos], check=True)


def stubs_under(root: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (root / "resourcereader/wire").glob("*_pb2.py*")}


def main() -> None:
    if "--check" not in sys.argv:
        generate(ROOT)
        return
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch))
        if stubs_under(Path(scratch)) != stubs_under(ROOT):
            sys.exit("The stubs do not match proto/. Run `make stubs`.")


if __name__ == "__main__":
    main()
