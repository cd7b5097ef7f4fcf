from resourcereader.wire import quantity_pb2 as _quantity_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Count(_message.Message):
    __slots__ = ("count",)
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class ReplicasQuestion(_message.Message):
    __slots__ = ("replica", "assumed")
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    ASSUMED_FIELD_NUMBER: _ClassVar[int]
    replica: Replica
    assumed: _containers.RepeatedCompositeFieldContainer[Assumed]
    def __init__(self, replica: _Optional[_Union[Replica, _Mapping]] = ..., assumed: _Optional[_Iterable[_Union[Assumed, _Mapping]]] = ...) -> None: ...

class SetsQuestion(_message.Message):
    __slots__ = ("components", "namespace", "assumed")
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    ASSUMED_FIELD_NUMBER: _ClassVar[int]
    components: _containers.RepeatedCompositeFieldContainer[Component]
    namespace: str
    assumed: _containers.RepeatedCompositeFieldContainer[Assumed]
    def __init__(self, components: _Optional[_Iterable[_Union[Component, _Mapping]]] = ..., namespace: _Optional[str] = ..., assumed: _Optional[_Iterable[_Union[Assumed, _Mapping]]] = ...) -> None: ...

class StuckQuestion(_message.Message):
    __slots__ = ("workload", "longer_than_nanoseconds")
    class Workload(_message.Message):
        __slots__ = ("api_version", "kind", "namespace", "name")
        API_VERSION_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        NAMESPACE_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        api_version: str
        kind: str
        namespace: str
        name: str
        def __init__(self, api_version: _Optional[str] = ..., kind: _Optional[str] = ..., namespace: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...
    WORKLOAD_FIELD_NUMBER: _ClassVar[int]
    LONGER_THAN_NANOSECONDS_FIELD_NUMBER: _ClassVar[int]
    workload: StuckQuestion.Workload
    longer_than_nanoseconds: int
    def __init__(self, workload: _Optional[_Union[StuckQuestion.Workload, _Mapping]] = ..., longer_than_nanoseconds: _Optional[int] = ...) -> None: ...

class Replica(_message.Message):
    __slots__ = ("nodes", "old_requests", "namespace", "requests")
    class OldRequestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _quantity_pb2.Quantity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_quantity_pb2.Quantity, _Mapping]] = ...) -> None: ...
    class RequestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _quantity_pb2.Quantity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_quantity_pb2.Quantity, _Mapping]] = ...) -> None: ...
    NODES_FIELD_NUMBER: _ClassVar[int]
    OLD_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    nodes: NodeChoice
    old_requests: _containers.MessageMap[str, _quantity_pb2.Quantity]
    namespace: str
    requests: _containers.MessageMap[str, _quantity_pb2.Quantity]
    def __init__(self, nodes: _Optional[_Union[NodeChoice, _Mapping]] = ..., old_requests: _Optional[_Mapping[str, _quantity_pb2.Quantity]] = ..., namespace: _Optional[str] = ..., requests: _Optional[_Mapping[str, _quantity_pb2.Quantity]] = ...) -> None: ...

class Component(_message.Message):
    __slots__ = ("name", "replica", "replicas")
    class Member(_message.Message):
        __slots__ = ("nodes", "old_requests", "requests")
        class OldRequestsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: _quantity_pb2.Quantity
            def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_quantity_pb2.Quantity, _Mapping]] = ...) -> None: ...
        class RequestsEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: _quantity_pb2.Quantity
            def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_quantity_pb2.Quantity, _Mapping]] = ...) -> None: ...
        NODES_FIELD_NUMBER: _ClassVar[int]
        OLD_REQUESTS_FIELD_NUMBER: _ClassVar[int]
        REQUESTS_FIELD_NUMBER: _ClassVar[int]
        nodes: NodeChoice
        old_requests: _containers.MessageMap[str, _quantity_pb2.Quantity]
        requests: _containers.MessageMap[str, _quantity_pb2.Quantity]
        def __init__(self, nodes: _Optional[_Union[NodeChoice, _Mapping]] = ..., old_requests: _Optional[_Mapping[str, _quantity_pb2.Quantity]] = ..., requests: _Optional[_Mapping[str, _quantity_pb2.Quantity]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    name: str
    replica: Component.Member
    replicas: int
    def __init__(self, name: _Optional[str] = ..., replica: _Optional[_Union[Component.Member, _Mapping]] = ..., replicas: _Optional[int] = ...) -> None: ...

class Assumed(_message.Message):
    __slots__ = ("namespace", "components")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    components: _containers.RepeatedCompositeFieldContainer[Component]
    def __init__(self, namespace: _Optional[str] = ..., components: _Optional[_Iterable[_Union[Component, _Mapping]]] = ...) -> None: ...

class NodeChoice(_message.Message):
    __slots__ = ("old_affinity", "selector", "old_tolerations", "affinity", "tolerations")
    class SelectorEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    OLD_AFFINITY_FIELD_NUMBER: _ClassVar[int]
    SELECTOR_FIELD_NUMBER: _ClassVar[int]
    OLD_TOLERATIONS_FIELD_NUMBER: _ClassVar[int]
    AFFINITY_FIELD_NUMBER: _ClassVar[int]
    TOLERATIONS_FIELD_NUMBER: _ClassVar[int]
    old_affinity: NodeSelector
    selector: _containers.ScalarMap[str, str]
    old_tolerations: _containers.RepeatedCompositeFieldContainer[Toleration]
    affinity: NodeSelector
    tolerations: _containers.RepeatedCompositeFieldContainer[Toleration]
    def __init__(self, old_affinity: _Optional[_Union[NodeSelector, _Mapping]] = ..., selector: _Optional[_Mapping[str, str]] = ..., old_tolerations: _Optional[_Iterable[_Union[Toleration, _Mapping]]] = ..., affinity: _Optional[_Union[NodeSelector, _Mapping]] = ..., tolerations: _Optional[_Iterable[_Union[Toleration, _Mapping]]] = ...) -> None: ...

class NodeSelector(_message.Message):
    __slots__ = ("node_selector_terms",)
    class Requirement(_message.Message):
        __slots__ = ("key", "operator", "values")
        KEY_FIELD_NUMBER: _ClassVar[int]
        OPERATOR_FIELD_NUMBER: _ClassVar[int]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        key: str
        operator: str
        values: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, key: _Optional[str] = ..., operator: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ...) -> None: ...
    class Term(_message.Message):
        __slots__ = ("match_expressions", "match_fields")
        MATCH_EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
        MATCH_FIELDS_FIELD_NUMBER: _ClassVar[int]
        match_expressions: _containers.RepeatedCompositeFieldContainer[NodeSelector.Requirement]
        match_fields: _containers.RepeatedCompositeFieldContainer[NodeSelector.Requirement]
        def __init__(self, match_expressions: _Optional[_Iterable[_Union[NodeSelector.Requirement, _Mapping]]] = ..., match_fields: _Optional[_Iterable[_Union[NodeSelector.Requirement, _Mapping]]] = ...) -> None: ...
    NODE_SELECTOR_TERMS_FIELD_NUMBER: _ClassVar[int]
    node_selector_terms: _containers.RepeatedCompositeFieldContainer[NodeSelector.Term]
    def __init__(self, node_selector_terms: _Optional[_Iterable[_Union[NodeSelector.Term, _Mapping]]] = ...) -> None: ...

class Toleration(_message.Message):
    __slots__ = ("key", "operator", "value", "effect")
    KEY_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    key: str
    operator: str
    value: str
    effect: str
    def __init__(self, key: _Optional[str] = ..., operator: _Optional[str] = ..., value: _Optional[str] = ..., effect: _Optional[str] = ...) -> None: ...
