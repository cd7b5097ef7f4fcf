"""From a path to text."""

import codecs
import json
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from resourcereader.model.errors import InputError

STDIN = "-"
MIB = 1 << 20

_UNDECODED_BYTE = re.compile(r"[\udc80-\udcff]")


def file_name(path: str) -> str:
    return "standard input" if path == STDIN else path


@contextmanager
def naming_file(path: str) -> Iterator[None]:
    """Puts the file's name before any complaint about its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file_name(path)}: {error}") from None
    except MemoryError as error:
        # The frames hold what was read so far, and reporting needs memory too.
        traceback.clear_frames(error.__traceback__)
        raise InputError(f"{file_name(path)}: does not fit in memory") from None


def read_text(
    path: str,
    *,
    max_mib: int,
    pieces: Callable[[Iterator[str]], Iterator[str]] = iter,
    strip: Callable[[str], str] = lambda text: text,
) -> str:
    """`pieces` may rewrite the text as it is decoded. `strip` takes out the parts that need not be text."""
    try:
        if path == STDIN and sys.stdin is None:
            raise InputError("is closed")
        # Unbuffered: a daemon thread that waits inside `sys.stdin` makes the interpreter abort at exit.
        source = sys.stdin.fileno() if path == STDIN else Path(path)
        with open(source, "rb", buffering=0, closefd=path != STDIN) as stream:
            data = _read_within(stream, max_mib)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    text = strip("".join(pieces(_decoded(data))))
    if not text.isascii() and (bad := _UNDECODED_BYTE.search(text)):
        line = text.count("\n", 0, bad.start()) + 1
        raise InputError(f"line {line}: is not UTF-8 text; save the file as UTF-8")
    return text


def read_token(path: str) -> str:
    with naming_file(path):
        if not (token := read_text(path, max_mib=1).strip()):
            raise InputError("is empty")
        if not (token.isascii() and token.isprintable()):
            raise InputError("is not a token")
    return token


def text_of(data: bytes) -> str:
    """For content that its parser will judge: what is not text becomes U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


def _read_within(stream: BinaryIO, max_mib: int) -> bytearray:
    data = bytearray()
    size = os.fstat(stream.fileno()).st_size
    while max(size, len(data)) <= max_mib * MIB:
        if not (chunk := stream.read(MIB)):
            return data
        data += chunk
    raise InputError(f"is larger than the limit of {max_mib} MiB")


def _decoded(data: bytearray) -> Iterator[str]:
    """Empties `data` at the end, before the pieces are joined."""
    encoding = json.detect_encoding(data)
    chunks = (bytes(data[start : start + MIB]) for start in range(0, len(data), MIB))
    try:
        # Files that were joined with `cat` have a byte order mark at each seam.
        yield from (
            piece.replace("\ufeff", "") for piece in codecs.iterdecode(chunks, encoding, "surrogateescape")
        )
        data.clear()
    except UnicodeDecodeError:
        raise InputError(f"is not valid {encoding.upper()}; save the file as UTF-8") from None
