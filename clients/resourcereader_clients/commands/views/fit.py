"""The answers of `fit`, for people and for scripts."""

from collections.abc import Iterator

from rich.console import RenderableType

from resourcereader.advice.fit import Fit, PoolFit
from resourcereader.advice.together import WholeFit
from resourcereader.model.offers import pool_label
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.output import by_resource, new_table, quantity_texts, readable

_VERDICTS = {
    True: "The whole workload fits.",
    False: "The whole workload does not fit.",
    None: "No placement was found for the whole workload, though one may exist.",
}


def fit_data(answer: Fit) -> dict[str, object]:
    pools = [
        {
            "name": pool.name,
            "prefix": pool.prefix,
            "replicas": pool.replicas,
            "upperBound": pool.upper_bound,
            "limitedBy": list(pool.limited_by),
            "withinOffer": pool.within_offer,
            "room": {"replicas": pool.room.replicas, "limits": dict(sorted(pool.room.limits.items()))}
            if pool.room
            else None,
        }
        for pool in answer.pools
    ]
    return {
        "replicas": answer.replicas,
        "upperBound": answer.upper_bound,
        "request": quantity_texts(answer.request),
        "notEvaluated": list(answer.not_evaluated),
        "dropped": list(answer.dropped),
        "pools": pools,
        "unknown": list(answer.unknown),
    }


def fit_parts(answer: Fit) -> Iterator[RenderableType]:
    count = "1 replica fits" if answer.replicas == 1 else f"{answer.replicas} replicas fit"
    request = ", ".join(
        f"{printable(name)} {readable(name, amount)}" for name, amount in by_resource(answer.request)
    )
    yield f"{'At most ' if answer.upper_bound else ''}{count}. Each asks for: {request}."
    table = new_table("POOL", "REPLICAS", "OFFER ALLOWS", "NODES ALLOW", figures=3)
    table.add_column("LIMITED BY", overflow="fold")
    for pool in answer.pools:
        replicas = f"{'<= ' if pool.upper_bound and pool.replicas else ''}{pool.replicas}"
        on_nodes = str(pool.room.replicas) if pool.room else "unknown"
        label = printable(pool_label(pool.name, pool.prefix))
        table.add_row(label, replicas, str(pool.within_offer), on_nodes, printable(_limits(pool)))
    yield from ("", table)
    if answer.not_evaluated:
        yield from (
            "",
            f"Not evaluated, so this is an upper bound: {printable(', '.join(answer.not_evaluated))}.",
        )
    if answer.dropped:
        yield from (
            "",
            f"Not heeded, since Liqo does not deliver it: {printable(', '.join(answer.dropped))}.",
        )
    for unknown in answer.unknown:
        yield f"Left out: {printable(unknown)}"


def _limits(pool: PoolFit) -> str:
    counts = (
        {f"nodes: {limit}": f" ({nodes})" for limit, nodes in pool.room.limits.items()} if pool.room else {}
    )
    return ", ".join(limit + counts.get(limit, "") for limit in pool.limited_by)


def whole_data(answer: WholeFit) -> dict[str, object]:
    parts = [
        {"name": part.name, "wanted": part.wanted, "placed": part.placed, "alone": fit_data(part.alone)}
        for part in answer.parts
    ]
    return {"fits": answer.fits, "upperBound": answer.upper_bound, "parts": parts}


def whole_parts(answer: WholeFit) -> Iterator[RenderableType]:
    table = new_table("TEMPLATE", "WANTED", "PLACED", "WOULD FIT ALONE", figures=3)
    for part in answer.parts:
        alone = f"{'<= ' if part.alone.upper_bound and part.alone.replicas else ''}{part.alone.replicas}"
        table.add_row(printable(part.name), str(part.wanted), str(part.placed), alone)
    is_unsure = answer.fits and answer.upper_bound
    yield from ("The whole workload may fit." if is_unsure else _VERDICTS[answer.fits], "", table)
    if is_unsure:
        unheeded = sorted({name for part in answer.parts for name in part.alone.not_evaluated})
        what = printable(", ".join(unheeded)) or "the nodes of some pools"
        yield from ("", f"Not evaluated, so it may still not run: {what}.")
    for unknown in answer.parts[0].alone.unknown:
        yield f"Left out: {printable(unknown)}"
