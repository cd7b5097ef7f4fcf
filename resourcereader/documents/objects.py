"""Kubernetes objects in what a person hands over."""

from collections.abc import Iterator, Sequence


def objects_in(documents: Sequence[object]) -> Iterator[dict[str, object]]:
    """Each document, or the members of one that is a list. What is not an object is passed over."""
    for document in documents:
        items = document.get("items", [document]) if isinstance(document, dict) else document
        yield from (item for item in (items if isinstance(items, list) else ()) if isinstance(item, dict))


def name_of(item: dict[str, object]) -> str:
    metadata = item.get("metadata")
    name = metadata.get("name", "") if isinstance(metadata, dict) else ""
    return "" if isinstance(name, dict | list) else str(name)
