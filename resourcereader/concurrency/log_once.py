"""The one way to log a condition that is seen again and again."""

import logging
from collections.abc import Hashable, Iterable
from typing import Any

# Callers can make subjects up. The limit is above one for each node of the largest cluster.
_MAX_SUBJECTS = 10_000


class LogOnce:
    """Logs a subject's condition when it begins and, with `rewordings`, whenever its message changes."""

    def __init__(self, log: logging.Logger, level: int = logging.WARNING, *, rewordings: bool = True) -> None:
        self._log = log
        self._level = level
        self._rewordings = rewordings
        self.standing: dict[Any, str] = {}
        """The message of each subject whose condition is not over."""

    def __call__(self, message: str, about: Hashable = None, *, exc_info: bool = False) -> bool:
        """True if it was news."""
        if about in self.standing:
            news = self._rewordings and self.standing[about] != message
        else:
            news = len(self.standing) < _MAX_SUBJECTS
        if news:
            self.standing[about] = message
            self._log.log(self._level, "%s", message, exc_info=exc_info)
        return news

    def over(self, about: Hashable = None) -> bool:
        """The condition will be news again. True if it stood."""
        return self.standing.pop(about, None) is not None

    def only(self, messages: Iterable[str]) -> None:
        """These conditions stand, each its own subject, and all others are over."""
        current = set(messages)
        self.standing = {about: text for about, text in self.standing.items() if about in current}
        for message in sorted(current):
            self(message, message)
