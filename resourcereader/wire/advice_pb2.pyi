from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExplainRequest(_message.Message):
    __slots__ = ("cluster_id", "nodes", "max_nodes", "nodes_after")
    CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    MAX_NODES_FIELD_NUMBER: _ClassVar[int]
    NODES_AFTER_FIELD_NUMBER: _ClassVar[int]
    cluster_id: str
    nodes: bool
    max_nodes: int
    nodes_after: str
    def __init__(self, cluster_id: _Optional[str] = ..., nodes: _Optional[bool] = ..., max_nodes: _Optional[int] = ..., nodes_after: _Optional[str] = ...) -> None: ...

class ExplainReply(_message.Message):
    __slots__ = ("pools", "unknown", "more_after")
    class Line(_message.Message):
        __slots__ = ("step", "subject", "amount")
        STEP_FIELD_NUMBER: _ClassVar[int]
        SUBJECT_FIELD_NUMBER: _ClassVar[int]
        AMOUNT_FIELD_NUMBER: _ClassVar[int]
        step: str
        subject: str
        amount: str
        def __init__(self, step: _Optional[str] = ..., subject: _Optional[str] = ..., amount: _Optional[str] = ...) -> None: ...
    class Resource(_message.Message):
        __slots__ = ("name", "lines", "offer")
        NAME_FIELD_NUMBER: _ClassVar[int]
        LINES_FIELD_NUMBER: _ClassVar[int]
        OFFER_FIELD_NUMBER: _ClassVar[int]
        name: str
        lines: _containers.RepeatedCompositeFieldContainer[ExplainReply.Line]
        offer: str
        def __init__(self, name: _Optional[str] = ..., lines: _Optional[_Iterable[_Union[ExplainReply.Line, _Mapping]]] = ..., offer: _Optional[str] = ...) -> None: ...
    class Node(_message.Message):
        __slots__ = ("name", "unusable", "allocatable", "held", "free")
        class AllocatableEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        class HeldEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        class FreeEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        NAME_FIELD_NUMBER: _ClassVar[int]
        UNUSABLE_FIELD_NUMBER: _ClassVar[int]
        ALLOCATABLE_FIELD_NUMBER: _ClassVar[int]
        HELD_FIELD_NUMBER: _ClassVar[int]
        FREE_FIELD_NUMBER: _ClassVar[int]
        name: str
        unusable: str
        allocatable: _containers.ScalarMap[str, str]
        held: _containers.ScalarMap[str, str]
        free: _containers.ScalarMap[str, str]
        def __init__(self, name: _Optional[str] = ..., unusable: _Optional[str] = ..., allocatable: _Optional[_Mapping[str, str]] = ..., held: _Optional[_Mapping[str, str]] = ..., free: _Optional[_Mapping[str, str]] = ...) -> None: ...
    class Pool(_message.Message):
        __slots__ = ("name", "prefix", "resources", "nodes", "is_idle", "overuse")
        class OveruseEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        NAME_FIELD_NUMBER: _ClassVar[int]
        PREFIX_FIELD_NUMBER: _ClassVar[int]
        RESOURCES_FIELD_NUMBER: _ClassVar[int]
        NODES_FIELD_NUMBER: _ClassVar[int]
        IS_IDLE_FIELD_NUMBER: _ClassVar[int]
        OVERUSE_FIELD_NUMBER: _ClassVar[int]
        name: str
        prefix: str
        resources: _containers.RepeatedCompositeFieldContainer[ExplainReply.Resource]
        nodes: _containers.RepeatedCompositeFieldContainer[ExplainReply.Node]
        is_idle: bool
        overuse: _containers.ScalarMap[str, str]
        def __init__(self, name: _Optional[str] = ..., prefix: _Optional[str] = ..., resources: _Optional[_Iterable[_Union[ExplainReply.Resource, _Mapping]]] = ..., nodes: _Optional[_Iterable[_Union[ExplainReply.Node, _Mapping]]] = ..., is_idle: _Optional[bool] = ..., overuse: _Optional[_Mapping[str, str]] = ...) -> None: ...
    POOLS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    MORE_AFTER_FIELD_NUMBER: _ClassVar[int]
    pools: _containers.RepeatedCompositeFieldContainer[ExplainReply.Pool]
    unknown: _containers.RepeatedScalarFieldContainer[str]
    more_after: str
    def __init__(self, pools: _Optional[_Iterable[_Union[ExplainReply.Pool, _Mapping]]] = ..., unknown: _Optional[_Iterable[str]] = ..., more_after: _Optional[str] = ...) -> None: ...

class HistoryRequest(_message.Message):
    __slots__ = ("cluster_id", "since", "until", "most")
    CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    MOST_FIELD_NUMBER: _ClassVar[int]
    cluster_id: str
    since: float
    until: float
    most: int
    def __init__(self, cluster_id: _Optional[str] = ..., since: _Optional[float] = ..., until: _Optional[float] = ..., most: _Optional[int] = ...) -> None: ...

class HistoryReply(_message.Message):
    __slots__ = ("changes", "began", "earlier", "forgotten")
    class Change(_message.Message):
        __slots__ = ("time", "pool", "resource", "old", "new", "cause")
        TIME_FIELD_NUMBER: _ClassVar[int]
        POOL_FIELD_NUMBER: _ClassVar[int]
        RESOURCE_FIELD_NUMBER: _ClassVar[int]
        OLD_FIELD_NUMBER: _ClassVar[int]
        NEW_FIELD_NUMBER: _ClassVar[int]
        CAUSE_FIELD_NUMBER: _ClassVar[int]
        time: float
        pool: str
        resource: str
        old: str
        new: str
        cause: str
        def __init__(self, time: _Optional[float] = ..., pool: _Optional[str] = ..., resource: _Optional[str] = ..., old: _Optional[str] = ..., new: _Optional[str] = ..., cause: _Optional[str] = ...) -> None: ...
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    BEGAN_FIELD_NUMBER: _ClassVar[int]
    EARLIER_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[HistoryReply.Change]
    began: float
    earlier: int
    forgotten: int
    def __init__(self, changes: _Optional[_Iterable[_Union[HistoryReply.Change, _Mapping]]] = ..., began: _Optional[float] = ..., earlier: _Optional[int] = ..., forgotten: _Optional[int] = ...) -> None: ...

class SurveyRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SurveyReply(_message.Message):
    __slots__ = ("json",)
    JSON_FIELD_NUMBER: _ClassVar[int]
    json: bytes
    def __init__(self, json: _Optional[bytes] = ...) -> None: ...

class FitRequest(_message.Message):
    __slots__ = ("cluster_id", "workload", "as_written")
    CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    WORKLOAD_FIELD_NUMBER: _ClassVar[int]
    AS_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    cluster_id: str
    workload: str
    as_written: bool
    def __init__(self, cluster_id: _Optional[str] = ..., workload: _Optional[str] = ..., as_written: _Optional[bool] = ...) -> None: ...

class FitReply(_message.Message):
    __slots__ = ("replicas", "upper_bound", "pools", "request", "not_evaluated", "unknown", "dropped")
    class Room(_message.Message):
        __slots__ = ("replicas", "limits")
        class LimitsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: int
            def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
        REPLICAS_FIELD_NUMBER: _ClassVar[int]
        LIMITS_FIELD_NUMBER: _ClassVar[int]
        replicas: int
        limits: _containers.ScalarMap[str, int]
        def __init__(self, replicas: _Optional[int] = ..., limits: _Optional[_Mapping[str, int]] = ...) -> None: ...
    class Pool(_message.Message):
        __slots__ = ("name", "prefix", "replicas", "upper_bound", "limited_by", "within_offer", "room")
        NAME_FIELD_NUMBER: _ClassVar[int]
        PREFIX_FIELD_NUMBER: _ClassVar[int]
        REPLICAS_FIELD_NUMBER: _ClassVar[int]
        UPPER_BOUND_FIELD_NUMBER: _ClassVar[int]
        LIMITED_BY_FIELD_NUMBER: _ClassVar[int]
        WITHIN_OFFER_FIELD_NUMBER: _ClassVar[int]
        ROOM_FIELD_NUMBER: _ClassVar[int]
        name: str
        prefix: str
        replicas: int
        upper_bound: bool
        limited_by: _containers.RepeatedScalarFieldContainer[str]
        within_offer: int
        room: FitReply.Room
        def __init__(self, name: _Optional[str] = ..., prefix: _Optional[str] = ..., replicas: _Optional[int] = ..., upper_bound: _Optional[bool] = ..., limited_by: _Optional[_Iterable[str]] = ..., within_offer: _Optional[int] = ..., room: _Optional[_Union[FitReply.Room, _Mapping]] = ...) -> None: ...
    class RequestEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    UPPER_BOUND_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    NOT_EVALUATED_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    replicas: int
    upper_bound: bool
    pools: _containers.RepeatedCompositeFieldContainer[FitReply.Pool]
    request: _containers.ScalarMap[str, str]
    not_evaluated: _containers.RepeatedScalarFieldContainer[str]
    unknown: _containers.RepeatedScalarFieldContainer[str]
    dropped: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, replicas: _Optional[int] = ..., upper_bound: _Optional[bool] = ..., pools: _Optional[_Iterable[_Union[FitReply.Pool, _Mapping]]] = ..., request: _Optional[_Mapping[str, str]] = ..., not_evaluated: _Optional[_Iterable[str]] = ..., unknown: _Optional[_Iterable[str]] = ..., dropped: _Optional[_Iterable[str]] = ...) -> None: ...

class FitWholeReply(_message.Message):
    __slots__ = ("fits", "parts")
    class Part(_message.Message):
        __slots__ = ("name", "wanted", "placed", "alone")
        NAME_FIELD_NUMBER: _ClassVar[int]
        WANTED_FIELD_NUMBER: _ClassVar[int]
        PLACED_FIELD_NUMBER: _ClassVar[int]
        ALONE_FIELD_NUMBER: _ClassVar[int]
        name: str
        wanted: int
        placed: int
        alone: FitReply
        def __init__(self, name: _Optional[str] = ..., wanted: _Optional[int] = ..., placed: _Optional[int] = ..., alone: _Optional[_Union[FitReply, _Mapping]] = ...) -> None: ...
    FITS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    fits: bool
    parts: _containers.RepeatedCompositeFieldContainer[FitWholeReply.Part]
    def __init__(self, fits: _Optional[bool] = ..., parts: _Optional[_Iterable[_Union[FitWholeReply.Part, _Mapping]]] = ...) -> None: ...
