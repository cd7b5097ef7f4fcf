"""JSON as Go's decoder reads it, for configuration that was written for Go programs."""

import json
from typing import NoReturn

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


def _refuse_constant(name: str) -> NoReturn:
    raise InputError(f"invalid JSON: {name} is not a number")
