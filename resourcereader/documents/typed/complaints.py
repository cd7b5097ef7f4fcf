"""The wording of an error in a document: which field, and what the writer may have meant."""

from collections.abc import Collection
from difflib import get_close_matches
from types import TracebackType

from resourcereader.model.errors import InputError

MAX_SHOWN_KEY = 100


class FieldError(InputError):
    """A complaint about one field, which `path` leads to."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path.removeprefix('.')}: {cause}")
        self.path = path
        self.cause = cause


class Inside:
    """A block whose complaints concern the field that these keys and indexes lead to. Blocks nest."""

    __slots__ = ("keys",)

    def __init__(self, *keys: str | int) -> None:
        self.keys = list(keys)

    @property
    def path(self) -> str:
        return "".join(f"[{key}]" if isinstance(key, int) else f".{key[:MAX_SHOWN_KEY]}" for key in self.keys)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, FieldError):
            raise FieldError(self.path + error.path, error.cause) from None
        if isinstance(error, InputError) and self.keys:
            raise FieldError(self.path, str(error)) from None


def closest(word: str, choices: Collection[str], *, cutoff: float = 0.6) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:MAX_SHOWN_KEY].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(word: str, choices: Collection[str]) -> str:
    if match := closest(word, choices):
        return f"; did you mean {match!r}?"
    return f"; expected {', '.join(choice for choice in list(choices)[:12] if choice)}"
