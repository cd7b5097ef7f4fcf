"""Explanations and fits to and from their messages."""

from collections.abc import Mapping

from resourcereader.advice.explanation import Explanation, Line, NodeDetail, PoolExplanation
from resourcereader.advice.fit import Fit, PoolFit
from resourcereader.advice.room import Room
from resourcereader.advice.together import PartFit, WholeFit
from resourcereader.model.quantity import MAX_INT64, Quantity
from resourcereader.wire.advice_pb2 import ExplainReply, FitReply, FitWholeReply


def explanation_to_wire(explanation: Explanation) -> ExplainReply:
    reply = ExplainReply(unknown=explanation.unknown, more_after=explanation.more_after)
    for pool in explanation.pools:
        message = reply.pools.add(
            name=pool.name, prefix=pool.prefix, is_idle=pool.is_idle, overuse=_texts(pool.overuse)
        )
        for name, lines in pool.lines.items():
            resource = message.resources.add(name=name, offer=str(pool.offer[name]))
            for line in lines:
                resource.lines.add(step=line.step, subject=line.subject, amount=str(line.amount))
        for node in pool.nodes:
            message.nodes.add(
                name=node.name,
                unusable=node.unusable,
                allocatable=_texts(node.allocatable),
                held=_texts(node.held),
                free=_texts(node.free),
            )
    return reply


def explanation_from_wire(reply: ExplainReply) -> Explanation:
    return Explanation(tuple(map(_pool_explanation, reply.pools)), tuple(reply.unknown), reply.more_after)


def _pool_explanation(pool: ExplainReply.Pool) -> PoolExplanation:
    return PoolExplanation(
        name=pool.name,
        prefix=pool.prefix,
        is_idle=pool.is_idle,
        overuse=_quantities(pool.overuse),
        lines={
            resource.name: tuple(
                Line(line.step, line.subject, Quantity.parse(line.amount)) for line in resource.lines
            )
            for resource in pool.resources
        },
        offer={resource.name: Quantity.parse(resource.offer) for resource in pool.resources},
        nodes=tuple(
            NodeDetail(
                name=node.name,
                unusable=node.unusable,
                allocatable=_quantities(node.allocatable),
                held=_quantities(node.held),
                free=_quantities(node.free),
            )
            for node in pool.nodes
        ),
    )


def fit_to_wire(fit: Fit) -> FitReply:
    pools = [
        FitReply.Pool(
            name=pool.name,
            prefix=pool.prefix,
            replicas=pool.replicas,
            upper_bound=pool.upper_bound,
            limited_by=pool.limited_by,
            within_offer=pool.within_offer,
            room=FitReply.Room(replicas=min(pool.room.replicas, MAX_INT64), limits=pool.room.limits)
            if pool.room
            else None,
        )
        for pool in fit.pools
    ]
    return FitReply(
        replicas=min(fit.replicas, MAX_INT64),
        upper_bound=fit.upper_bound,
        pools=pools,
        request=_texts(fit.request),
        not_evaluated=fit.not_evaluated,
        dropped=fit.dropped,
        unknown=fit.unknown,
    )


def fit_from_wire(reply: FitReply) -> Fit:
    pools = (
        PoolFit(
            name=pool.name,
            prefix=pool.prefix,
            replicas=pool.replicas,
            upper_bound=pool.upper_bound,
            limited_by=tuple(pool.limited_by),
            within_offer=pool.within_offer,
            room=Room(pool.room.replicas, dict(pool.room.limits)) if pool.HasField("room") else None,
        )
        for pool in reply.pools
    )
    return Fit(
        pools=tuple(pools),
        request=_quantities(reply.request),
        not_evaluated=tuple(reply.not_evaluated),
        dropped=tuple(reply.dropped),
        unknown=tuple(reply.unknown),
    )


def whole_fit_to_wire(whole: WholeFit) -> FitWholeReply:
    parts = [
        FitWholeReply.Part(
            name=part.name,
            wanted=min(part.wanted, MAX_INT64),
            placed=min(part.placed, MAX_INT64),
            alone=fit_to_wire(part.alone),
        )
        for part in whole.parts
    ]
    return FitWholeReply(fits=whole.fits, parts=parts)


def whole_fit_from_wire(reply: FitWholeReply) -> WholeFit:
    parts = (
        PartFit(name=part.name, wanted=part.wanted, placed=part.placed, alone=fit_from_wire(part.alone))
        for part in reply.parts
    )
    return WholeFit(fits=reply.fits if reply.HasField("fits") else None, parts=tuple(parts))


def _texts(quantities: Mapping[str, Quantity]) -> dict[str, str]:
    return {name: str(quantity) for name, quantity in quantities.items()}


def _quantities(texts: Mapping[str, str]) -> dict[str, Quantity]:
    return {name: Quantity.parse(texts[name]) for name in sorted(texts)}
