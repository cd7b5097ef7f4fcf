"""Builds images with buildah and no registry: the real Dockerfile on a Debian base, and one for sandboxes."""

import shutil
import subprocess
from pathlib import Path

from lab.programs import PREFIX

FOLDER = PREFIX / "images"
OUR_IMAGE = "localhost/resourcereader:e2e"
PAUSE_IMAGE = "localhost/pause:e2e"

_BASE_IMAGE = "localhost/base:e2e"
_TRUST_STORE = "/etc/ssl/certs/ca-certificates.crt"
_SEARCH_PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def archive_of(image: str) -> Path:
    return FOLDER / f"{image.removeprefix('localhost/').partition(':')[0]}.tar"


def build_images() -> None:
    """The base is kept between runs, and so are the layers of the Dockerfile that have not changed."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    if _BASE_IMAGE not in _buildah("images", "--format", "{{.Name}}:{{.Tag}}"):
        _from_folder(_debian(), _BASE_IMAGE, "--env", _SEARCH_PATH)
    sandbox = FOLDER / "pause"
    sandbox.mkdir(exist_ok=True)
    shutil.copy(shutil.which("busybox") or "busybox", sandbox / "sleep")
    _from_folder(sandbox, PAUSE_IMAGE, "--entrypoint", '["/sleep", "2147483647"]')
    options = ("--layers", "--isolation=chroot", "--pull-never", f"--volume={_TRUST_STORE}:{_TRUST_STORE}:ro")
    _buildah("bud", *options, f"--build-arg=BASE={_BASE_IMAGE}", f"--tag={OUR_IMAGE}", str(PREFIX.parent))
    for image in (OUR_IMAGE, PAUSE_IMAGE):
        archive_of(image).unlink(missing_ok=True)
        _buildah("push", "--quiet", image, f"docker-archive:{archive_of(image)}:{image}")
    # A run that was killed leaves containers, which keep their images.
    _buildah("rm", "--all")
    _buildah("rmi", "--prune")


def _debian() -> Path:
    root = FOLDER / "debian"
    shutil.rmtree(root, ignore_errors=True)
    packages = "--include=python3,python3-venv,ca-certificates"
    subprocess.run(
        ["unshare", "--mount", "debootstrap", "--variant=minbase", packages, "bookworm", root],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    for cache in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"):
        shutil.rmtree(root / cache)
    return root


def _from_folder(root: Path, image: str, *settings: str) -> None:
    container = _buildah("from", "scratch").strip()
    _buildah("add", "--quiet", container, str(root), "/")
    _buildah("config", *settings, container)
    _buildah("commit", "--quiet", "--rm", container, image)
    shutil.rmtree(root)


def _buildah(*arguments: str) -> str:
    storage = (f"--root={FOLDER}/store", f"--runroot={FOLDER}/run", "--storage-driver=overlay")
    command = ["unshare", "--mount", "buildah", *storage, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
