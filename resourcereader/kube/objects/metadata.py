"""What every object from the API server has. A machine wrote these, so msgspec decodes them directly."""

from msgspec import Struct

from resourcereader.model.changes import object_key


class Metadata(Struct, frozen=True, rename="camel"):
    name: str
    uid: str = ""
    namespace: str = ""
    resource_version: str = ""
    creation_timestamp: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)


class Stored(Struct, frozen=True, rename="camel"):
    """Extend it with the fields that are needed of a kind. The others are skipped."""

    metadata: Metadata
