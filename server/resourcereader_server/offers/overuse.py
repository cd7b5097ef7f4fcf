"""What peers hold beyond their entitlements, kept ready for a scrape."""

import asyncio
import time
from fractions import Fraction

from resourcereader.model.errors import ResourceReaderError
from resourcereader.policy.model import MAX_LISTED_PEERS
from resourcereader_clients.readers.assembly import Chain
from resourcereader_clients.rpc.chain_hops import IN_BACKGROUND

_LEAST_REST_SECONDS = 0.5
_REST_FOR_EACH_SECOND_OF_WORK = 50


class Overuse:
    """A peer is named only while its pods hold too much, so a caller cannot add a label."""

    def __init__(self, chain: Chain) -> None:
        self.rows: list[tuple[str, str, str, Fraction]] = []
        self._chain = chain
        self._is_due = asyncio.Event()
        chain.reader.register(lambda _: self._is_due.set())
        self._is_due.set()

    async def run(self) -> None:
        IN_BACKGROUND.set(True)
        while True:
            await self._is_due.wait()
            self._is_due.clear()
            rows, worked = [], 0.0
            for peer in sorted(self._chain.holders)[: 2 * MAX_LISTED_PEERS]:
                began = time.thread_time()
                rows += await self._of(peer)
                worked += time.thread_time() - began
                await asyncio.sleep(0)
            self.rows = rows
            await asyncio.sleep(min(30, max(_LEAST_REST_SECONDS, worked * _REST_FOR_EACH_SECOND_OF_WORK)))

    async def _of(self, peer: str) -> list[tuple[str, str, str, Fraction]]:
        sharing = self._chain.reader.sharing
        try:
            pools = (await self._chain.pools.read(peer)).pools
        except ResourceReaderError:
            return []
        return [
            (peer, pool.name or pool.prefix, name, amount.value)
            for pool, amounts in zip(pools, sharing.overuse(pools, peer), strict=True)
            for name, amount in amounts.items()
        ]
