"""What one slice should get."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from resourcereader.apis.liqo.grant_book import GrantBook
from resourcereader.apis.liqo.objects import POOL_KEY, REMAINDER_REASON, Grant, Slice
from resourcereader.apis.liqo.terms import PoolTerms
from resourcereader.model.offers import pool_label
from resourcereader.model.quantity import MAX_INT64
from resourcereader.model.resources import CPU, IDLE_FLOOR, MEMORY, PODS, Amounts, quantity_of
from resourcereader.model.status_damping import OVERDUE_SECONDS, status_is_due
from resourcereader.model.text import quoted

LOAN_RISE_SECONDS = 10
_MOST_NAMED = 8
_NO_DEFAULT = f"No pool is granted from by default. Ask for a device, or choose one with {POOL_KEY}"


@dataclass(frozen=True, kw_only=True)
class Rules:
    partial: bool = False
    shrink_grants: bool = False
    """Whether a firm grant follows the offer too, down to what is in use."""
    defaults: Amounts = field(default_factory=dict)
    """For resources that a request leaves out."""


@dataclass(frozen=True)
class Decision:
    grant: Grant | None
    """None is a denial."""
    reason: str
    message: str
    pool: PoolTerms | None = None
    """Where the grant is from, unless that pool has gone."""


def decide(
    asking: Slice, book: GrantBook, rules: Rules, *, tenant: str, settled_seconds: float
) -> Decision | None:
    """None leaves the slice as it is. `settled_seconds` is the time since its status was last written."""
    if not asking.authenticated or asking.deleting:
        return None
    if asking.is_impostor:
        return Decision(None, "WrongPeer", f"Its namespace is not one of the peer {quoted(asking.peer)}")
    frozen = tenant == "Cordoned" or asking.cordoned
    if frozen and asking.granted_by_liqo:
        return None
    if tenant == "Drained" or (frozen and asking.grant is None):
        # Liqo denies these too, in its own words, and the two must not take turns.
        what = "Drained" if tenant == "Drained" else "Cordoned"
        denial = Decision(
            None, f"Tenant{what}", f"Nothing is granted while the tenant or slice is {what.lower()}"
        )
        return None if asking.condition.get("status") == "Denied" else denial
    case = _Case(asking, book, rules, frozen=frozen, settled_seconds=settled_seconds)
    if asking.invalid:
        return case.refused("InvalidRequest", asking.invalid)
    if (pool := book.pool_wanted(asking)) is None:
        why = _NO_DEFAULT if asking.chosen_pool is None else f"There is no pool {quoted(asking.chosen_pool)}"
        return case.refused("UnknownPool", why) if book.terms[asking.peer].complete else None
    return case.within(pool)


@dataclass
class _Case:
    """One slice's request, judged against one pool at a time."""

    asking: Slice
    book: GrantBook
    rules: Rules
    frozen: bool
    settled_seconds: float

    @property
    def _asked(self) -> Amounts:
        """Empty for a slice that takes what is left."""
        return self.asking.asked and {**self.rules.defaults, **self.asking.asked}

    def within(self, pool: PoolTerms) -> Decision | None:
        grant, asked = self.asking.grant, self._asked
        held = grant.amounts if grant and self.book.pool_holding(self.asking) is pool else None
        if held is None and not pool.unknown.isdisjoint(asked):
            return None
        # What is held is never taken back for lack of room.
        ceiling = dict(held or {})
        for name, units in ({} if self.frozen else self._available(pool)).items():
            ceiling[name] = max(units, ceiling.get(name, 0))
        wanted = asked or (held if held and grant and grant.is_remainder else ceiling)
        # Once a slice is in, what is a loan follows the figures and decides nothing.
        lent = {} if held is None else self._lent(pool, held, asked or {*held, *pool.offer})
        amounts = {name: min(units, ceiling.get(name, 0)) for name, units in wanted.items()} | lent
        short = [name for name, units in wanted.items() if name not in lent and amounts[name] < units]
        shortfall, where = _shortfall(short, wanted, ceiling, pool), f"the pool {pool_label(*pool.key)}"
        if not self._acceptable(amounts, is_short=bool(short), is_new_here=held is None):
            left = ", ".join(
                f"{name}: {quantity_of(name, amounts.get(name, 0))} available" for name in (CPU, MEMORY, PODS)
            )
            why = shortfall or f"Too little is left in {where}: {left}"
            return self.refused("InsufficientResources", why + self._hint_of_idle_pool(pool))
        reason = "PartlyGranted" if short else "Granted" if asked else REMAINDER_REASON
        if asked and (cut := [name for name in lent.keys() - pool.revocable if amounts[name] < asked[name]]):
            reason, shortfall = "Shrunk", _shortfall([*short, *cut], wanted, amounts, pool)
        granted = _with_floor(Grant(pool.tag, amounts, is_remainder=not asked, is_idle=pool.is_idle))
        return Decision(granted, reason, shortfall or f"Granted from {where}", pool)

    def _hint_of_idle_pool(self, pool: PoolTerms) -> str:
        idle = [
            each.name
            for each in self.book.terms[self.asking.peer].pools
            if each.is_idle and each.open_to_peer
        ]
        return (
            f". To borrow idle capacity, ask with {POOL_KEY}: {idle[0]}" if idle and not pool.is_idle else ""
        )

    def _acceptable(self, amounts: Amounts, *, is_short: bool, is_new_here: bool) -> bool:
        if self.asking.granted_by_liqo:
            # A denial would leave Liqo's quota as it is, so the grant is cut to what there is.
            return True
        if is_short and not self.rules.partial:
            return False
        if is_new_here and (old := self.asking.grant):
            return not is_short and (
                bool(self._asked)
                or all(amounts.get(name, 0) >= old.amounts.get(name, 0) for name in (CPU, MEMORY))
            )
        return not (is_new_here and (is_short or not self._asked) and _is_useless(amounts))

    def refused(self, reason: str, message: str) -> Decision:
        if (grant := self.asking.grant) is None:
            return Decision(None, reason, message)
        pool = self.book.pool_holding(self.asking)
        is_idle = pool.is_idle if pool else grant.is_idle
        lent = self._lent(pool, grant.amounts, grant.amounts) if pool else IDLE_FLOOR if is_idle else {}
        kept = _with_floor(replace(grant, amounts={**grant.amounts, **lent}, is_idle=is_idle))
        source = pool if pool and pool.tag == grant.pool else None
        return Decision(kept, "EarlierGrantKept", f"The earlier grant stays. {message}", source)

    def _available(self, pool: PoolTerms) -> Amounts:
        return self.book.available(self.asking.peer, pool, besides=self.asking)

    def _lent(self, pool: PoolTerms, held: Amounts, names: Iterable[str]) -> dict[str, int]:
        """Each write reaches the consumer's virtual node, so a rise waits, and so does any small change."""
        available, amounts = self._available(pool), {}
        # Use of a pool without nodes is not known, so its grants cannot be cut down to that.
        follows = self.rules.shrink_grants and pool.rules.nodes is not None
        in_use = self.book.in_use(self.asking, pool) if follows else {}
        for name in set(names) if follows else pool.revocable & set(names):
            has = held.get(name, 0)
            most = self._asked.get(name, has) if self._asked or self.asking.invalid else MAX_INT64
            target = min(most, has if name in pool.unknown else available.get(name, 0))
            if name not in pool.revocable:
                target = max(target, min(most, has, in_use.get(name, 0)))
            if self.frozen or self.settled_seconds < LOAN_RISE_SECONDS:
                target = min(target, has)
            due = status_is_due(has, target, overdue=self.settled_seconds >= OVERDUE_SECONDS)
            amounts[name] = target if due or has > most else has
        return amounts


def _with_floor(grant: Grant) -> Grant:
    floor = {name: max(units, grant.amounts.get(name, 0)) for name, units in IDLE_FLOOR.items()}
    return replace(grant, amounts={**grant.amounts, **floor}) if grant.is_idle else grant


def _is_useless(amounts: Amounts) -> bool:
    """Without one of these no pod can run on the virtual node, and the rest would be held in vain."""
    return any(amounts.get(name) == 0 for name in (CPU, MEMORY, PODS)) or not any(amounts.values())


def _shortfall(short: Iterable[str], wanted: Amounts, available: Amounts, pool: PoolTerms) -> str:
    parts = [
        f"{name}: {quantity_of(name, wanted[name])} asked, "
        f"{quantity_of(name, available.get(name, 0))} available"
        for name in sorted(short)[:_MOST_NAMED]
    ]
    closed = "" if pool.open_to_peer else ", which the policy or a reclaim closes to this peer"
    return f"Not enough in the pool {pool_label(*pool.key)}{closed}: {'; '.join(parts)}" if parts else ""
