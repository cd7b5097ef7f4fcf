"""How many replicas each node's devices allow."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from resourcereader.accounting.eligibility import reached
from resourcereader.advice.placement.rules import CLAIMS, Rules
from resourcereader.advice.placement.scene import Limits, Scene
from resourcereader.devices.inventory import Inventory, Shelf
from resourcereader.devices.selection import can_evaluate, selected
from resourcereader.kube.objects.devices import ClaimTemplate, DeviceRequest
from resourcereader.model.resources import DEVICE_CLASS_PREFIX, add_into
from resourcereader.model.text import quoted

MAX_DEVICES_A_CLAIM = 32
MAX_USERS_OF_A_CLAIM = 256
_UNLIMITED = 1 << 30
_DEVICES = "devices"


class _Match(NamedTuple):
    """One request's devices, as a set for each shelf of the inventory."""

    request: DeviceRequest
    matching: Sequence[int]
    usable: Sequence[int]


def apply_claims(rules: Rules, scene: Scene, limits: Limits) -> None:
    inventory, templates = scene.around.inventory, scene.around.templates
    wanted = [each.resource_claim_template_name for each in rules.claims if each.resource_claim_template_name]
    if not rules.claims:
        return
    if inventory is None or (wanted and templates is None):
        lacking = "devices" if inventory is None else "claim templates"
        limits.not_evaluated.append(f"{CLAIMS}, since the cluster's {lacking} cannot be read")
        return
    for name in (each.resource_claim_name for each in rules.claims if each.resource_claim_name):
        _apply_shared_claim(f"{rules.namespace}/{name}", inventory, scene, limits)
    found = {name: (templates or {}).get(f"{rules.namespace}/{name}") for name in wanted}
    for name in (name for name, template in found.items() if template is None):
        limits.close(f"no claim template {name} in the namespace {rules.namespace}", scene.nodes.keys())
    if wanted and all(found.values()):
        _Devices(inventory, scene, limits).apply([template for name in wanted if (template := found[name])])


def _apply_shared_claim(key: str, inventory: Inventory, scene: Scene, limits: Limits) -> None:
    if (claim := inventory.claims.get(key)) is None or claim.is_deleted:
        limits.close(f"no claim {key}", scene.nodes.keys())
        return
    limits.in_all[f"pods of the claim {key}"] = max(0, MAX_USERS_OF_A_CLAIM - len(claim.users))
    if not claim.is_allocated:
        limits.left_to_chance.append("where a shared claim will be allocated")
    elif claim.reach is not None:
        near = reached(list(scene.nodes.values()), claim.reach)
        limits.close(f"the claim {key} is elsewhere", scene.nodes.keys() - {each.key for each in near})


class _Devices:
    def __init__(self, inventory: Inventory, scene: Scene, limits: Limits) -> None:
        self._inventory, self._scene, self._limits = inventory, scene, limits
        self._reach: dict[object, list[str]] = {}

    def apply(self, templates: Sequence[ClaimTemplate]) -> None:
        limits, requests = self._limits, [each for template in templates for each in template.requests]
        if obstacle := next(self._obstacles(templates), None):
            limits.close(obstacle, self._scene.nodes.keys())
            return
        options = [list(map(self._match, alternatives)) for alternatives in requests]
        every = [each for alternatives in options for each in alternatives]
        if any(self._touches(each.matching, lambda shelf: shelf.devices.unusual) for each in every):
            limits.not_evaluated.append("devices that are tainted, partitioned or shared by capacity")
            return
        if any(each.has_constraints for each in templates):
            limits.left_to_chance.append("a claim's constraints")
        if len(every) > len(options):
            limits.left_to_chance.append("which of firstAvailable the scheduler takes")
        singles = _merged([alternatives[0] for alternatives in options if len(alternatives) == 1])
        if any(any(map(int.__and__, one.usable, other.usable)) for one, other in combinations(singles, 2)):
            limits.left_to_chance.append("requests that compete for the same devices")
        rooms = [*map(self._room, singles), *(self._either(each) for each in options if len(each) != 1)]
        if rooms:
            limits.on_each_node[_DEVICES] = {node: min(each[node] for each in rooms) for node in rooms[0]}
        for each in singles:
            self._charge(each)

    def _obstacles(self, templates: Sequence[ClaimTemplate]) -> Iterator[str]:
        for template in templates:
            for request in (each for alternatives in template.requests for each in alternatives):
                if request.class_name not in self._inventory.classes:
                    yield f"no device class {request.class_name}"
            least = (
                min((each.count_or_all or 1 for each in options), default=0) for options in template.requests
            )
            if sum(least) > MAX_DEVICES_A_CLAIM:
                yield f"a claim may hold only {MAX_DEVICES_A_CLAIM} devices"

    def _match(self, request: DeviceRequest) -> _Match:
        selectors = (*self._inventory.classes[request.class_name].selectors, *request.selectors)
        matching, usable = [], []
        for shelf in self._inventory.shelves:
            (passing, failing), among = selected(shelf.devices, selectors), shelf.present
            at_hand = among if request.is_admin else shelf.free
            if failing & (among if request.count_or_all is None else at_hand):
                # The scheduler gives up on the pod if it meets such a device before it has enough.
                beyond_us = next((each for each in selectors if not can_evaluate(each)), None)
                self._limits.not_evaluated.append(
                    f"the device selector {quoted(beyond_us)}, whose functions we lack or that costs too much"
                    if beyond_us
                    else "a device selector that fails on some devices"
                )
                passing |= failing * bool(beyond_us)
            matching.append(passing & among)
            usable.append(passing & at_hand)
        return _Match(request, matching, usable)

    def _touches(self, sets: Sequence[int], part: Callable[[Shelf], int]) -> bool:
        return any(each & part(shelf) for each, shelf in zip(sets, self._inventory.shelves, strict=True))

    def _by_node(self, sets: Sequence[int]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for members, shelf in zip(sets, self._inventory.shelves, strict=True):
            for node in self._nodes_of(shelf) if members else ():
                counts[node] += members.bit_count()
        return counts

    def _nodes_of(self, shelf: Shelf) -> Sequence[str]:
        if shelf.devices.node:
            return (shelf.devices.node,)
        if (reach := shelf.devices.reach) not in self._reach:
            self._reach[reach] = [each.key for each in reached(list(self._scene.nodes.values()), reach)]
        return self._reach[reach]

    def _room(self, match: _Match) -> Counter[str]:
        count, usable = match.request.count_or_all, self._by_node(match.usable)
        if count is None:
            whole = self._by_node(match.matching)
            times = {node: int(n == whole[node] <= MAX_DEVICES_A_CLAIM) for node, n in usable.items()}
        else:
            times = {node: n // count for node, n in usable.items()}
        return Counter(
            {node: n and _UNLIMITED for node, n in times.items()} if match.request.is_admin else times
        )

    def _either(self, alternatives: Sequence[_Match]) -> Counter[str]:
        return sum(map(self._room, alternatives), Counter[str]())

    def _charge(self, match: _Match) -> None:
        """To the offer, or to the whole cluster if nodes share the devices."""
        request, limits = match.request, self._limits
        if request.is_admin:
            return
        if self._touches(match.usable, lambda shelf: 0 if shelf.devices.node else shelf.present):
            most = sum(map(int.bit_count, match.usable)) // (request.count_or_all or 1)
            limits.in_all[_DEVICES] = min(most, limits.in_all.get(_DEVICES, most))
            limits.left_to_chance.append("which nodes get the devices that they share")
        else:
            add_into(limits.asked, {DEVICE_CLASS_PREFIX + request.class_name: request.count_or_all or 1})


def _merged(matches: Sequence[_Match]) -> list[_Match]:
    """Requests for so many of the very same devices are one request for their sum."""
    groups = defaultdict[object, list[_Match]](list)
    for number, each in enumerate(matches):
        is_plain = each.request.count_or_all and not each.request.is_admin
        groups[(each.request.class_name, *each.usable) if is_plain else number].append(each)
    return [
        first._replace(
            request=first.request._replace(
                count_or_all=sum(each.request.count_or_all or 0 for each in (first, *rest))
            )
        )
        if rest
        else first
        for first, *rest in groups.values()
    ]
