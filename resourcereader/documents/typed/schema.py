"""The schema of a declared document, so that it cannot drift from what the reader takes.

msgspec's own generator allows null for an optional field, and uses references, which a
CustomResourceDefinition cannot have.
"""

from typing import Any, cast

from msgspec import inspect as kinds

from resourcereader.documents.merge import thawed
from resourcereader.documents.typed.reader import kind_of
from resourcereader.documents.typed.records import Record


def schema_of(declared: Any, *, for_api_server: bool = False) -> dict[str, Any]:
    """JSON Schema, or the structural OpenAPI that a CustomResourceDefinition takes."""
    return _schema(kind_of(declared), for_api_server)


def _schema(kind: kinds.Type, openapi: bool) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    match kind:
        case kinds.Metadata():
            written = kind_of(kind.extra["written"]) if kind.extra else kind.type
            schema = _schema(written, openapi) | thawed(kind.extra_json_schema or {})
        case kinds.UnionType():
            schema = _schema(kind.types[0], openapi)
        case kinds.StructType():
            schema = _record(kind, openapi)
        case kinds.VarTupleType():
            schema = {"type": "array", "items": _schema(kind.item_type, openapi)}
            schema["maxItems"] = None if openapi else kind.max_length
        case kinds.DictType():
            schema = {"type": "object", "additionalProperties": _schema(kind.value_type, openapi)}
            schema["maxProperties"] = None if openapi else kind.max_length
        case kinds.BoolType():
            schema = {"type": "boolean"}
        case kinds.IntType():
            schema = {"type": "integer", "format": "int64", "minimum": kind.ge, "maximum": kind.le}
        case kinds.LiteralType() if not openapi:
            schema = {"enum": list(kind.values)}
        case kinds.StrType() | kinds.LiteralType():
            # In YAML a bare 1 or true is taken as text.
            schema = {"type": "string" if openapi else ["string", "number", "boolean"]}
    return {key: value for key, value in schema.items() if value is not None}


def _record(kind: kinds.StructType, openapi: bool) -> dict[str, Any]:
    excluded: dict[str, Any] = {}
    for first, second in cast(type[Record], kind.cls).exclusive_keys:
        excluded.setdefault(first, {"properties": {}})["properties"][second] = False
    return {
        "type": "object",
        "additionalProperties": False if kind.forbid_unknown_fields else None,
        "required": [field.encode_name for field in kind.fields if field.required] or None,
        "properties": {field.encode_name: _schema(field.type, openapi) for field in kind.fields} or None,
        "dependentSchemas": excluded or None,
    }
