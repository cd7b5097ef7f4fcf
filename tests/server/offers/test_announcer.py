import asyncio
from contextlib import asynccontextmanager
from itertools import pairwise

from resourcereader.concurrency.tasks import running
from resourcereader.model.recent_peers import MAX_PEERS
from resourcereader_server.offers.announcer import Announcer, Subscriber
from resourcereader_server.offers.offer_book import OfferBook
from resourcereader_server.offers.vanished_as_zero import MAX_VANISHED_POOLS, MAX_VANISHED_RESOURCES
from tests.support.helpers import StubReader, by_pool, on_paused_clock, pool


@asynccontextmanager
async def listening(reader):
    """The book, the announcer, and what a subscriber hears after its greeting, as (time, id)."""
    book, heard = OfferBook(reader), []
    announcer = Announcer(book)

    async def listen():
        with announcer.subscription(Subscriber()) as subscriber:
            while True:
                cluster_id = await subscriber.next()
                heard.append((asyncio.get_running_loop().time() - 10, cluster_id))

    async with running(announcer.run(), listen()):
        await asyncio.sleep(10)
        assert heard == [(-10, "")]
        heard.clear()
        yield book, announcer, heard


def ids(heard):
    return [cluster_id for _, cluster_id in heard]


@on_paused_clock
async def test_the_first_change_goes_at_once_a_burst_is_merged_and_the_last_is_not_lost():
    reader = StubReader(pool(cpu="0"))
    async with listening(reader) as (_, _, heard):
        for cores in range(1, 301):
            reader.offer(pool(cpu=str(cores)))
            last_change = asyncio.get_running_loop().time() - 10
            await asyncio.sleep(0.01)
        await asyncio.sleep(5)
    times = [time for time, _ in heard]
    assert times[0] == 0
    assert all(0.25 <= later - earlier < 0.3 for earlier, later in pairwise(times))
    assert last_change <= times[-1] < last_change + 0.3


@on_paused_clock
async def test_nothing_is_sent_unless_an_offer_changed():
    reader = StubReader(pool(cpu="1"))
    async with listening(reader) as (book, _, heard):
        await book.current("rome")
        reader.offer(pool(cpu="1000m"))
        reader.notify("rome")
        await book.remove("rome")
        reader.offer(pool(cpu="2"), to="rome")
        await asyncio.sleep(5)
    assert heard == []


@on_paused_clock
async def test_a_change_for_one_peer_names_it_even_if_it_never_asked():
    reader = StubReader(pool(cpu="1"))
    async with listening(reader) as (_, _, heard):
        reader.offer(pool(cpu="2"), to="rome")
        await asyncio.sleep(1)
        reader.offer(pool(cpu="3"), to="rome")
        reader.offer(pool(cpu="3"), to="oslo")
        await asyncio.sleep(1)
    assert ids(heard) == ["rome", ""]


@on_paused_clock
async def test_a_peer_that_read_a_passing_value_is_told_when_it_has_passed():
    reader = StubReader(pool(cpu="1"))
    async with listening(reader) as (book, _, heard):
        reader.offer(pool(cpu="2"))
        await asyncio.sleep(0.1)
        await book.current("rome")
        reader.offer(pool(cpu="9"))
        await book.current("rome")
        reader.offer(pool(cpu="2"))
        await asyncio.sleep(1)
    assert ids(heard) == ["", "rome"]


@on_paused_clock
async def test_recovery_is_announced_and_an_outage_is_not():
    reader = StubReader(pool(cpu="1"))
    async with listening(reader) as (_, _, heard):
        for reader.available in (False, True):
            reader.notify("")
            await asyncio.sleep(1)
    assert heard == [(1, "")]


@on_paused_clock
async def test_a_stalled_subscriber_holds_one_notification_and_delays_nobody():
    reader = StubReader(pool(cpu="0"))
    async with listening(reader) as (_, announcer, heard):
        with announcer.subscription(Subscriber()) as stalled:
            for number in range(50):
                reader.offer(pool(cpu="1"), to=f"peer-{number}")
                await asyncio.sleep(1)
            stalled.close()
            assert [await stalled.next(), await stalled.next()] == ["", None]
    assert heard == [(number, f"peer-{number}") for number in range(50)]


async def test_what_vanishes_is_sent_as_zero_until_the_peer_is_removed():
    reader = StubReader(pool("a", cpu="1", gpu="2"), pool("b", cpu="3"))
    book = OfferBook(reader)
    await book.current("rome")
    reader.offer(pool("a", cpu="1"))
    for _ in range(2):
        assert by_pool((await book.current("rome")).offer()) == {
            "a": {"cpu": "1", "gpu": "0"},
            "b": {"cpu": "0"},
        }
        reader.notify("")
    for cluster_id in ("rome", "rome"):
        await book.remove(cluster_id)
    assert (len(book), reader.removed) == (0, ["rome", "rome"])
    assert by_pool((await book.current("rome")).offer()) == {"a": {"cpu": "1"}}


async def test_state_is_bounded_and_a_peer_that_keeps_reading_keeps_its_zeros():
    reader = StubReader(pool(cpu="1", gpu="1"))
    book = OfferBook(reader)
    await book.current("rome")
    reader.offer(pool(cpu="1"))
    for number in range(3 * MAX_PEERS):
        await book.current(f"made-up-{number}")
        if number % 1000 == 0:
            await book.current("rome")
    assert len(book) == MAX_PEERS
    assert by_pool((await book.current("rome")).offer()) == {"": {"cpu": "1", "gpu": "0"}}

    for number in range(300):
        reader.offer(pool(**{f"r{number}": "1"}), pool(f"p{number}", cpu="1"))
        pools = (await book.current("rome")).offer().pools
    assert (len(pools), len(pools[0].resources)) == (2 + MAX_VANISHED_POOLS, 1 + MAX_VANISHED_RESOURCES)
    assert "r298" in pools[0].resources
