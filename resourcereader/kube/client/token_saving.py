"""Puts new OIDC tokens in a kubeconfig, and changes no other byte of it."""

import codecs
import fcntl
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from resourcereader.documents.parse import parse_documents
from resourcereader.kube.client.kubeconfig import Entry, User
from resourcereader.model.errors import InputError

_LOCK_SECONDS = 3


class TokenFile:
    """Written in place, as kubectl writes it, so a symlink, the owner and the mode all stay."""

    def __init__(self, stream: BinaryIO, user: Entry[User]) -> None:
        self._stream, self._lock = stream, Path(f"{user.path}.lock")
        self._keys = ("users", user.index, "user", "auth-provider", "config")
        self.config = {
            key: value or "" for key, value in self._config_in(self._document(self._read()[0])).items()
        }
        if self.config.get("idp-issuer-url") != (
            user.value.auth_provider and user.value.auth_provider.config["idp-issuer-url"]
        ):
            raise ValueError("it has just changed")

    def rehearse(self) -> None:
        """Before the refresh token is spent."""
        with self._kubectls_lock():
            self._edited({"id-token": "new", "refresh-token": "new"})

    def save(self, tokens: Mapping[str, str]) -> None:
        with self._kubectls_lock():
            content = self._edited(tokens)
            self._stream.seek(0)
            self._stream.write(content)
            self._stream.truncate()
            self._stream.flush()

    def _read(self) -> tuple[str, str]:
        """The text, with its byte order mark, and its encoding."""
        self._stream.seek(0)
        content = self._stream.read()
        encoding = json.detect_encoding(content).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):
            encoding += "-le" if content.startswith(codecs.BOM_LE) else "-be"
        return content.decode(encoding), encoding

    def _document(self, text: str) -> Any:
        return parse_documents(text.lstrip("\ufeff"), last_key_wins=True)[0]

    def _config_in(self, document: Any) -> Any:
        for key in self._keys:
            document = document[key]
        return document

    def _edited(self, tokens: Mapping[str, str]) -> bytes:
        text, encoding = self._read()
        wanted = self._document(text)
        self._config_in(wanted).update(tokens)
        for key, token in tokens.items():
            text = self._with_value(text, key, token)
        if self._document(text) != wanted:
            raise ValueError("they are shared through a YAML alias")
        return text.encode(encoding)

    def _with_value(self, text: str, key: str, value: str) -> str:
        node: Any = next(
            each for each in yaml.compose_all(text.replace("\t", " "), yaml.SafeLoader) if each.value
        )
        for step in self._keys:
            node = node.value[step] if isinstance(step, int) else _pairs(node)[step][1]
        if key in (pairs := _pairs(node)):
            start, end = pairs[key][0].end_mark.index, pairs[key][1].end_mark.index
            return f"{text[:start]}: {json.dumps(value)}{text[start + len(text[start:end].rstrip()) :]}"
        mark = pairs["refresh-token"][0].start_mark
        newline = "\r\n" if "\r\n" in text else "\n"
        separator = ", " if node.flow_style else newline + " " * mark.column
        return f"{text[: mark.index]}{json.dumps(key)}: {json.dumps(value)}{separator}{text[mark.index :]}"

    @contextmanager
    def _kubectls_lock(self) -> Iterator[None]:
        """Held only for a moment, since one that a crash leaves behind locks kubectl out."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            with suppress(FileExistsError):
                self._lock.touch(exist_ok=False)
                break
            if time.monotonic() > deadline:
                raise ValueError(f"{self._lock} is in the way; delete it if no kubectl is running")
            time.sleep(0.05)
        try:
            yield
        finally:
            self._lock.unlink(missing_ok=True)


def _pairs(mapping: Any) -> dict[str, tuple[Any, Any]]:
    return {key.value: (key, value) for key, value in mapping.value}


@contextmanager
def holding_for_new_tokens(user: Entry[User]) -> Iterator[TokenFile]:
    """Our own processes take turns. If tokens could not be saved, this raises before they are asked for."""
    try:
        with Path(user.path).open("r+b") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            file = TokenFile(stream, user)
            file.rehearse()
            yield file
    except InputError:
        raise
    except (OSError, ValueError, LookupError, yaml.YAMLError) as error:
        cause = (
            error.strerror
            if isinstance(error, OSError)
            else error
            if type(error) is ValueError
            else "its layout is unusual"
        )
        raise InputError(f"the id-token has expired, and new tokens cannot be saved here: {cause}") from None
