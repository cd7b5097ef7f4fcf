import pytest

from lab.objects import node, pod
from resourcereader import InputError
from resourcereader.policy.scaler import Scaler
from resourcereader.policy.values import parse_share
from tests.support.helpers import StubReader, monitor_of, only_pool, pool


def scaled(provider, percent):
    return Scaler(provider, share=percent)


@pytest.mark.parametrize(
    ("percent", "resource", "amount", "expected"),
    [
        ("29", "cpu", "100m", "29m"),  # 0.29 * 100 is 28.999... as floats.
        ("33.3%", "cpu", "1001m", "333m"),
        ("50", "memory", "9007199254740995", "4503599627370497"),
        ("50", "memory", "3Gi", "1536Mi"),
        ("90", "gpu", "1", "0"),
        ("100", "cpu", "1500900u", "1500m"),
        ("0", "cpu", "8", "0"),
        ("100", "cpu", "-1", "0"),
    ],
)
async def test_scales_exactly_and_rounds_down(percent, resource, amount, expected):
    offer = await scaled(StubReader(pool(**{resource: amount})), percent).read("rome")
    assert only_pool(offer) == {resource: expected}


async def test_never_changes_its_providers_data():
    provider = StubReader(pool(cpu="8"))
    scaler = scaled(provider, "50")
    assert [only_pool(await scaler.read("rome")) for _ in range(2)] == [{"cpu": "4"}] * 2
    assert only_pool(await provider.read("rome")) == {"cpu": "8"}


@pytest.mark.parametrize(("own", "expected"), [("1", "4"), ("4", "4"), ("6", "6")])
async def test_a_peers_own_pods_never_shrink_its_offer(own, expected):
    monitor = monitor_of(node(), pod("p", {"cpu": own}, origin="rome"))
    assert only_pool(await scaled(monitor, "50").read("rome"))["cpu"] == expected


async def test_chains_and_passes_on_notifications_and_removals():
    provider, heard = StubReader(pool(cpu="8", own={"cpu": "3"})), []
    scaler = scaled(scaled(provider, "50"), "50")
    scaler.register(heard.append)
    provider.notify("rome")
    await scaler.remove_cluster("oslo")
    assert (only_pool(await scaler.read("rome")), heard, provider.removed) == (
        {"cpu": "3"},
        ["rome"],
        ["oslo"],
    )


@pytest.mark.parametrize("text", ["", "101", "-1", "nan", "1/2", "eighty", "1e99", "8 0"])
def test_refuses_what_is_no_percentage(text):
    with pytest.raises(InputError, match="not a percentage"):
        parse_share(text)
