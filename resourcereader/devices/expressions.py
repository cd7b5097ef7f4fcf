"""Evaluates a device selector, in CEL with Kubernetes' quantities and versions. It is loaded on first use.

The library has no types of our own, so both are carried as bytes that begin with a mark.
"""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings
from semver import Version

from resourcereader.model.quantity import MAX_INT64, NANOS, Quantity

# Kubernetes' own limit. The library also ends an evaluation after 10,000 turns of its loops.
MAX_EXPRESSION_BYTES = 10 << 10
MAX_BINDINGS = 8
"""Each can multiply the length of a text."""
MAX_SECONDS_A_DEVICE = 0.002
_GRACE_SECONDS = 0.25
_QUANTITY, _VERSION = b"Q", b"V"
_LITERAL = re.compile(r"""["']([-a-z0-9.]{1,63})["']|(?:attributes|capacity)\.(\w+)""")


def _of_nanos(nanos: int) -> bytes:
    return _QUANTITY + b"%d" % nanos


def _quantity(text: str) -> bytes:
    return _of_nanos(Quantity.parse(text).nanos)


def _semver(text: str, normalize: bool = False) -> bytes:
    if normalize:
        text = re.sub(r"(?<![^.])0+(?=\d)", "", text.removeprefix("v"))
    return (
        _VERSION + str(Version.parse(text, optional_minor_and_patch=normalize).replace(build=None)).encode()
    )


def _nanos(value: bytes | int) -> int:
    if isinstance(value, int):
        return value * NANOS
    if not value.startswith(_QUANTITY):
        raise ValueError("no such overload")
    return int(value[1:])


@lru_cache(maxsize=256)
def _version(value: bytes) -> Version:
    if not value.startswith(_VERSION):
        raise ValueError("no such overload")
    return Version.parse(value[1:].decode())


def _compared(left: bytes, right: bytes) -> int:
    if left.startswith(_VERSION):
        return _version(left).compare(_version(right))
    return (_nanos(left) > _nanos(right)) - (_nanos(left) < _nanos(right))


def _is_integer(value: bytes) -> bool:
    return not _nanos(value) % NANOS and abs(_nanos(value)) // NANOS <= MAX_INT64


def _as_integer(value: bytes) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert value to integer")
    return _nanos(value) // NANOS


def _parses(parse: Callable[..., bytes], *arguments: object) -> bool:
    with suppress(ValueError):
        return bool(parse(*arguments))
    return False


def _contains(whole: list[object], part: list[object]) -> bool:
    return all(each in whole for each in part)


_SETS: dict[str, Callable[[list[object], list[object]], bool]] = {
    "contains": _contains,
    "equivalent": lambda one, other: _contains(one, other) and _contains(other, one),
    "intersects": lambda one, other: any(each in one for each in other),
}


def _functions() -> Iterator[cel.FunctionDecl]:
    text, value, whole, truth = cel.Type.STRING, cel.Type.BYTES, cel.Type.INT, cel.Type.BOOL
    table: dict[str, tuple[Callable[..., Any], cel.Type, list[list[cel.Type]]]] = {
        "quantity": (_quantity, value, [[text]]),
        "isQuantity": (partial(_parses, _quantity), truth, [[text]]),
        "semver": (_semver, value, [[text], [text, truth]]),
        "isSemver": (partial(_parses, _semver), truth, [[text], [text, truth]]),
        "compareTo": (_compared, whole, [[value, value]]),
        "isGreaterThan": (lambda left, right: _compared(left, right) > 0, truth, [[value, value]]),
        "isLessThan": (lambda left, right: _compared(left, right) < 0, truth, [[value, value]]),
        "add": (
            lambda left, right: _of_nanos(_nanos(left) + _nanos(right)),
            value,
            [[value, value], [value, whole]],
        ),
        "sub": (
            lambda left, right: _of_nanos(_nanos(left) - _nanos(right)),
            value,
            [[value, value], [value, whole]],
        ),
        "sign": (lambda it: _compared(it, _of_nanos(0)), whole, [[value]]),
        "isInteger": (_is_integer, truth, [[value]]),
        "asInteger": (_as_integer, whole, [[value]]),
        "asApproximateFloat": (lambda it: _nanos(it) / NANOS, cel.Type.DOUBLE, [[value]]),
        "major": (lambda it: _version(it).major, whole, [[value]]),
        "minor": (lambda it: _version(it).minor, whole, [[value]]),
        "patch": (lambda it: _version(it).patch, whole, [[value]]),
    }
    for name, (function, result, forms) in table.items():
        implementation = partial(_with_plain_bytes, function)
        overloads = [
            cel.Overload(f"{name}_{at}", result, form, is_member=form[0] == value, impl=implementation)
            for at, form in enumerate(forms)
        ]
        yield cel.FunctionDecl(name, overloads)
    lists = [cel.Type.LIST, cel.Type.LIST]
    for name, test in _SETS.items():
        yield cel.FunctionDecl(f"sets.{name}", [cel.Overload(f"sets_{name}", truth, lists, impl=test)])


def _with_plain_bytes(function: Callable[..., Any], *arguments: object) -> Any:
    return function(*(bytes(each) if isinstance(each, bytearray) else each for each in arguments))


@cache
def _environment() -> cel.Env:
    extensions = [
        ext_bindings.ExtBindings(),
        ext_lists.ExtLists(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ]
    return cel.NewEnv(variables={"device": cel.Type.DYN}, extensions=extensions, functions=list(_functions()))


class Expression:
    """One that cannot be compiled, or has cost too much, fails on every device."""

    def __init__(self, text: str) -> None:
        self._program: cel.Expression | None = None
        self._credit_seconds = _GRACE_SECONDS
        self._domains: dict[str, dict[str, object]] = {"".join(each): {} for each in _LITERAL.findall(text)}
        self._looks_up_domains = bool(re.search(r"(attributes|capacity)\s*[\[.]\s*\?", text))
        if (
            len(text.encode()) <= MAX_EXPRESSION_BYTES
            and len(re.findall(r"\b(bind|map)\s*\(", text)) <= MAX_BINDINGS
        ):
            with suppress(RuntimeError):
                self._program = _environment().compile(text)

    @property
    def is_usable(self) -> bool:
        return self._program is not None and self._credit_seconds >= 0

    def matches(self, driver: str, attributes: Mapping[str, Any], capacity: Mapping[str, Any]) -> bool | None:
        """None if it fails."""
        if self._program is None or not self.is_usable:
            return None
        began = time.thread_time()
        try:
            parts = {
                "attributes": _by_domain(driver, attributes, _attribute),
                "capacity": _by_domain(driver, capacity, lambda it: _quantity(str(it["value"]))),
            }
            as_it_is = {"driver": driver, **parts}
            verdict = None if self._looks_up_domains else _evaluated(self._program, as_it_is)
            if verdict is None:
                # An unknown domain is an empty map, and yet is not `in` the device. So those come second.
                filled = {name: {driver: {}, **self._domains, **part} for name, part in parts.items()}
                verdict = _evaluated(self._program, {"driver": driver, **filled})
        except (RuntimeError, ValueError, LookupError, TypeError, AttributeError):
            verdict = None
        self._credit_seconds += MAX_SECONDS_A_DEVICE - (time.thread_time() - began)
        return verdict


def _evaluated(program: cel.Expression, device: Mapping[str, object]) -> bool | None:
    result = program.eval(data={"device": device})
    return bool(result.value()) if result.type() == cel.Type.BOOL else None


def _attribute(written: Mapping[str, Any]) -> object:
    ((kind, value),) = written.items()
    return _semver(str(value)) if kind == "version" else int(value) if kind == "int" else value


def _by_domain(
    driver: str, named: Mapping[str, Any], convert: Callable[[Any], object]
) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for name, written in named.items():
        domain, _, plain = name.rpartition("/")
        domains.setdefault(domain or driver, {})[plain] = convert(written)
    return domains


compiled = lru_cache(maxsize=256)(Expression)
