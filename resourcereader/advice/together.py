"""Whether all the pods of several templates fit at once.

That is bin packing. A placement that is found proves yes, a sum that is too large proves no, and between
them the answer is that we cannot tell.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from resourcereader.advice.counting import Nodes, asked_of, fit, left_in, limits_of
from resourcereader.advice.demand import Demand
from resourcereader.advice.fit import Fit
from resourcereader.advice.packing import Packing
from resourcereader.advice.placement.scene import Limits, Scene
from resourcereader.model.offers import Offer

MAX_PARTS = 32


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    wanted: int
    demand: Demand


@dataclass(frozen=True, slots=True, kw_only=True)
class PartFit:
    name: str
    wanted: int
    placed: int
    """In the best placement that was found."""
    alone: Fit


@dataclass(frozen=True, slots=True, kw_only=True)
class WholeFit:
    fits: bool | None
    """None if neither could be shown."""
    parts: tuple[PartFit, ...]

    @property
    def upper_bound(self) -> bool:
        """Whether a yes may be wrong, because of something that was not evaluated."""
        return any(part.alone.upper_bound for part in self.parts if part.wanted)

    def without_nodes(self) -> "WholeFit":
        return replace(
            self, parts=tuple(replace(part, alone=part.alone.without_nodes()) for part in self.parts)
        )


def whole_fit(parts: Sequence[Part], offer: Offer, nodes: Nodes, scene: Scene) -> WholeFit:
    """Uses up the columns in `nodes`."""
    demands = [_beside(part, parts) for part in parts]
    limits = [limits_of(each, scene) for each in demands]
    if len(parts) > 1:
        for each in limits:
            each.not_evaluated += ["a template's own rules, once the others are placed"] * _needs_all_nodes(
                each
            )
    alone = [fit(offer, nodes, scene, *each) for each in zip(demands, limits, strict=True)]
    is_too_much = _exceeds(parts, limits, offer) or any(
        part.wanted > its.replicas for part, its in zip(parts, alone, strict=True)
    )
    packing, placed = Packing(offer, nodes), [0] * len(parts)
    # Those with the fewest places to go choose first.
    for at in sorted(range(len(parts)), key=lambda at: alone[at].replicas):
        placed[at] = packing.place(demands[at], limits[at], min(parts[at].wanted, alone[at].replicas))
    found = placed == [part.wanted for part in parts]
    return WholeFit(
        fits=True if found else False if is_too_much and not offer.gaps else None,
        parts=tuple(
            PartFit(name=part.name, wanted=part.wanted, placed=count, alone=its)
            for part, count, its in zip(parts, placed, alone, strict=True)
        ),
    )


def _beside(part: Part, parts: Sequence[Part]) -> Demand:
    demand, others = part.demand, [each.demand.rules for each in parts if each is not part and each.wanted]
    doubts = ("rules between the templates",) * any(map(demand.rules.may_meet, others))
    doubts += ("topology spread, once the other templates are placed",) * bool(
        others and demand.rules.spreads
    )
    return replace(
        demand, rules=demand.rules.without_help_from(others), not_evaluated=demand.not_evaluated + doubts
    )


def _needs_all_nodes(limits: Limits) -> bool:
    """The packing looks at one node at a time, so it cannot keep to a domain of several."""
    return bool(limits.together) or any(len(set(each.values())) < len(each) for each in limits.exclusive)


def _exceeds(parts: Sequence[Part], limits: Sequence[Limits], offer: Offer) -> bool:
    needed: Counter[str] = Counter()
    for part, its in zip(parts, limits, strict=True):
        ways = [asked_of(pool, part.demand, its.asked) for pool in offer.pools]
        for name in ways[0] if ways else ():
            needed[name] += part.wanted * min(way.get(name, 0) for way in ways)
    return bool(needed - sum((Counter(left_in(pool)) for pool in offer.pools), Counter[str]()))
