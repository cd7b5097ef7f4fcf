"""JSON as Go's decoder reads it, for configuration that was written for Go programs."""

import json
from collections.abc import Collection
from typing import Any, NoReturn

from resourcereader.documents.fields import as_mapping
from resourcereader.model.errors import InputError


def parse_json(text: str) -> object:
    """Numbers keep their types, and of two keys with one name the last wins."""
    try:
        return json.loads(text.removeprefix("\ufeff"), parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{where}: invalid JSON: {cause}" if text.strip() else "is empty") from None
    except RecursionError:
        raise InputError("is nested too deeply") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("holds a number with too many digits") from None


def respelt(value: object, known: Collection[str]) -> dict[str, Any]:
    """The mapping with its known keys in their proper case, since Go matches any."""
    spellings = {key.lower(): key for key in known}
    return {spellings.get(key.lower(), key): member for key, member in as_mapping(value).items()}


def _refuse_constant(name: str) -> NoReturn:
    raise InputError(f"invalid JSON: {name} is not a number")
