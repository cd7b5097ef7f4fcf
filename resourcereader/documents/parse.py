"""From text to documents, whichever of the two formats it is in."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice

from resourcereader.documents.files import MIB
from resourcereader.documents.json_documents import JsonDocuments
from resourcereader.documents.yaml_documents import YamlDocuments
from resourcereader.model.errors import InputError

# Without the surrogates, which stand for bytes that are not text.
_WIDE = re.compile(r"[\u0100-\ud7ff\ue000-\U0010ffff]+")
_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]')


def parse_documents(
    text: str, *, shrink_item: Callable[[object], object] = lambda item: item, last_key_wins: bool = False
) -> list[object]:
    """Every document that is not empty.

    Numbers stay text, so that nothing passes through a float. So do YAML's booleans, since only the
    field knows whether `no` is one. `shrink_item` replaces each member of a top-level `items` list.
    A repeated key is an error, unless `last_key_wins`, as it does for kubectl.
    """
    if not _LOOKS_LIKE_JSON.match(text):
        return _yaml(text, shrink_item, last_key_wins)
    try:
        return list(JsonDocuments(text, shrink_item, last_key_wins=last_key_wins))
    except InputError:
        # YAML forgives the comments and trailing commas of JSON written by hand, but is slow on a dump.
        if len(text) <= MIB:
            with suppress(InputError):
                return _yaml(text, shrink_item, last_key_wins)
        raise


def narrowed(pieces: Iterator[str]) -> Iterator[str]:
    """Escapes a long JSON text as it is decoded. One emoji would make Python keep four bytes a character."""
    start = list(islice(pieces, 2))
    is_long_json = start[1:] and start[1] and _LOOKS_LIKE_JSON.match(start[0])
    for piece in chain(start, pieces):
        yield (
            _WIDE.sub(lambda run: json.dumps(run[0])[1:-1], piece)
            if is_long_json and not piece.isascii()
            else piece
        )


def _yaml(text: str, shrink_item: Callable[[object], object], last_key_wins: bool) -> list[object]:
    return [
        document
        for document in YamlDocuments(text, shrink_item, last_key_wins=last_key_wins)
        if document is not None
    ]
