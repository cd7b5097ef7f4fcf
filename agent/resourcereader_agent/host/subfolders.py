"""Walks a tree of cgroups without listing each one's many files again and again."""

import os
from collections.abc import Sequence
from contextlib import suppress

# Far more than a node has at one time. It bounds what is remembered of those that have gone.
_MOST_REMEMBERED = 4096


class Subfolders:
    """A folder has two links, and one for each subfolder. If that many known ones exist, none is new."""

    def __init__(self) -> None:
        self._known: dict[str, Sequence[str]] = {}

    def below(self, root: str, folder: str) -> list[str]:
        """At any depth, each after its parent. All folders are relative to `root`."""
        found, pending = list[str](), [(folder, _links(f"{root}/{folder}"))]
        while pending:
            parent, links = pending.pop()
            if links not in (0, 2):
                children = [
                    (f"{parent}/{name}", count) for name, count in self._in(f"{root}/{parent}", links)
                ]
                found += (child for child, _ in children)
                pending += children
        return found

    def _in(self, path: str, links: int) -> list[tuple[str, int]]:
        children = [(name, _links(f"{path}/{name}")) for name in self._known.get(path, ())]
        if len(children) == links - 2 and all(count for _, count in children):
            return children
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[path] = names = _listed(path)
        return [(name, _links(f"{path}/{name}")) for name in names]


def _links(path: str) -> int:
    """0 if it has gone."""
    try:
        return os.lstat(path).st_nlink
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _listed(path: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as entries:
        return [each.name for each in entries if each.is_dir(follow_symlinks=False)]
    return []
