"""The history on disk. It has a file of its own, so that an older agent finds its journal as it left it."""

import logging
import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from resourcereader.documents.files import read_text
from resourcereader.model.errors import InputError
from resourcereader.model.text import os_reason
from resourcereader_agent.forecast.history import KEPT, UNKNOWN

log = logging.getLogger(__name__)

FILE_NAME = "usage-history.json"
_MAX_MIB = 1
_Amount = Annotated[int, Meta(ge=UNKNOWN, lt=1 << 62)]


class StoredHistory(Struct, frozen=True):
    slot: Annotated[int, Meta(ge=0, lt=1 << 40)]
    peaks: Annotated[list[_Amount], Meta(max_length=KEPT)]


class Stored(Struct, frozen=True):
    version: Literal[1]
    resources: dict[str, StoredHistory]
    owners: dict[str, Annotated[float, Meta(ge=0)] | None]
    """By UID, the seconds for which each has been watched. None once it counts by its usage alone."""


def load(folder: Path) -> Stored | None:
    path = folder / FILE_NAME
    if not os.path.lexists(path):
        return None
    try:
        return msgspec.json.decode(read_text(str(path), max_mib=_MAX_MIB), type=Stored)
    except (InputError, msgspec.DecodeError, RecursionError) as error:
        aside = path.with_suffix(".damaged")
        log.warning(
            "%s is damaged (%s). It is set aside as %s, and the history begins anew", path, error, aside.name
        )
    try:
        path.replace(aside)
    except OSError as error:
        log.warning("%s cannot be moved: %s", path, os_reason(error))
    return None


def save(folder: Path, stored: Stored) -> None:
    """Blocking. A crash leaves the old file or the new one."""
    folder.mkdir(parents=True, exist_ok=True)
    with (scratch := folder / f"{FILE_NAME}.new").open("wb") as file:
        file.write(msgspec.json.encode(stored))
        file.flush()
        os.fsync(file.fileno())
    scratch.replace(folder / FILE_NAME)


def remove(folder: Path) -> None:
    for path in folder.glob(f"{Path(FILE_NAME).stem}.*"):
        path.unlink(missing_ok=True)
