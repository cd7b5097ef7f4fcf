"""The executor as one strategy sees it."""

import math
from collections.abc import Collection, Iterable

from resourcereader_agent.executor.executor import Executor
from resourcereader_agent.executor.formats import Limit
from resourcereader_agent.executor.table import MEMORY_LIMIT, QUOTA, Target
from resourcereader_agent.executor.updates import Update


class Writer:
    """Whatever a strategy has written is restored when it stops being enabled."""

    def __init__(self, executor: Executor, strategy: str) -> None:
        self._executor = executor
        self._strategy = strategy

    def update(self, update: Update, *, cached: bool = False) -> None:
        """Looks at the file now, or if `cached` only when the value is new or due to be checked."""
        self._executor.apply(self._strategy, [update], direct=() if cached else (update.folder,))

    def update_batch(self, updates: Iterable[Update]) -> None:
        """Cached, and in an order that the kernel accepts."""
        self._executor.apply(self._strategy, updates)

    def reconcile(
        self, updates: Iterable[Update], *, direct: Collection[str] = (), seize: bool = False
    ) -> None:
        """A batch of all that the strategy wants. Its other files are restored."""
        self._executor.apply(self._strategy, updates, direct=direct, seize=seize, restore_others=True)

    def holds(self, file: str, folder: str) -> bool:
        return self._executor.holds(self._strategy, Target(file, folder))

    def holds_any(self, file: str) -> bool:
        return self._executor.holds_any(self._strategy, file)

    def disown(self, file: str, folder: str) -> None:
        """For when somebody else is known to have written the very value that the agent did."""
        self._executor.disown(self._strategy, Target(file, folder))

    def original_quota(self, folder: str) -> int | None:
        """What the cgroup's quota would be without the agent."""
        return self._executor.files.quota_in(folder, self._executor.original(Target(QUOTA, folder)))

    def original_memory_limit(self, folder: str) -> float:
        """In bytes, and infinite for none."""
        text = self._executor.original(Target(MEMORY_LIMIT, folder))
        return math.inf if text is None else Limit().meaning(text)
