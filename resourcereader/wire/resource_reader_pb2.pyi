from resourcereader.wire import advice_pb2 as _advice_pb2
from resourcereader.wire import quantity_pb2 as _quantity_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ClusterIdentity(_message.Message):
    __slots__ = ("clusterID",)
    CLUSTERID_FIELD_NUMBER: _ClassVar[int]
    clusterID: str
    def __init__(self, clusterID: _Optional[str] = ...) -> None: ...

class PoolResourceList(_message.Message):
    __slots__ = ("resource_lists",)
    RESOURCE_LISTS_FIELD_NUMBER: _ClassVar[int]
    resource_lists: _containers.RepeatedCompositeFieldContainer[ResourceList]
    def __init__(self, resource_lists: _Optional[_Iterable[_Union[ResourceList, _Mapping]]] = ...) -> None: ...

class ResourceList(_message.Message):
    __slots__ = ("resources", "pool_name", "pool_prefix")
    class ResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _quantity_pb2.Quantity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_quantity_pb2.Quantity, _Mapping]] = ...) -> None: ...
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    POOL_NAME_FIELD_NUMBER: _ClassVar[int]
    POOL_PREFIX_FIELD_NUMBER: _ClassVar[int]
    resources: _containers.MessageMap[str, _quantity_pb2.Quantity]
    pool_name: str
    pool_prefix: str
    def __init__(self, resources: _Optional[_Mapping[str, _quantity_pb2.Quantity]] = ..., pool_name: _Optional[str] = ..., pool_prefix: _Optional[str] = ...) -> None: ...

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class OfferUpdate(_message.Message):
    __slots__ = ("offer", "unavailable", "partial")
    OFFER_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    offer: PoolResourceList
    unavailable: str
    partial: bool
    def __init__(self, offer: _Optional[_Union[PoolResourceList, _Mapping]] = ..., unavailable: _Optional[str] = ..., partial: _Optional[bool] = ...) -> None: ...

class NodeReport(_message.Message):
    __slots__ = ("node", "made_at", "batch_cpu_millicores", "batch_memory_bytes", "under_pressure", "state", "reason")
    NODE_FIELD_NUMBER: _ClassVar[int]
    MADE_AT_FIELD_NUMBER: _ClassVar[int]
    BATCH_CPU_MILLICORES_FIELD_NUMBER: _ClassVar[int]
    BATCH_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    UNDER_PRESSURE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    node: str
    made_at: int
    batch_cpu_millicores: int
    batch_memory_bytes: int
    under_pressure: bool
    state: str
    reason: str
    def __init__(self, node: _Optional[str] = ..., made_at: _Optional[int] = ..., batch_cpu_millicores: _Optional[int] = ..., batch_memory_bytes: _Optional[int] = ..., under_pressure: _Optional[bool] = ..., state: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
