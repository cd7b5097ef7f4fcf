"""Typed access to parsed documents, with errors that name the field."""

from types import TracebackType

from resourcereader.errors import InputError
from resourcereader.text import quoted

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MAX_SHOWN_KEY = 100


class FieldError(InputError):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path.removeprefix('.')}: {cause}")
        self.path = path
        self.cause = cause


class Inside:
    """A block whose complaints concern this key or index. Nested blocks build the whole path."""

    __slots__ = ("_key",)

    def __init__(self, key: str | int) -> None:
        self._key = key

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if not isinstance(error, InputError):
            return
        step = f"[{self._key}]" if isinstance(self._key, int) else f".{self._key[:_MAX_SHOWN_KEY]}"
        if isinstance(error, FieldError):
            raise FieldError(step + error.path, error.cause) from None
        raise FieldError(step, str(error)) from None


def as_mapping(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise _expected("keys with values", value)
    return value


def as_list(value: object) -> list[object]:
    if not isinstance(value, list):
        raise _expected("a list", value)
    return value


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value).lower()
    raise _expected("a single value", value)


def as_boolean(value: object) -> bool:
    if isinstance(value, str | bool) and (word := str(value).lower()) in _BOOLEANS:
        return _BOOLEANS[word]
    raise _expected("true or false", value)


def _expected(wanted: str, value: object) -> InputError:
    names = {dict: "keys with values", list: "a list", type(None): "nothing"}
    return InputError(f"expected {wanted}, found {names.get(type(value)) or quoted(str(value))}")
