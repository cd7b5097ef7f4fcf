"""Fills in the chart schema's `definitions` from the records that read those values, so neither can drift.

With `--check` it fails if the committed schema is stale.
"""

import json
import sys
from pathlib import Path
from typing import Any

from resourcereader.apis.nodeslo.spec import HOST_APPLICATIONS, SPEC_TYPES
from resourcereader.documents.typed.schema import schema_of
from resourcereader.documents.typed.selectors import LabelSelector
from resourcereader.policy.model import Policy
from resourcereader_agent.config.lending import Lending
from resourcereader_agent.config.volcano_sections import Volcano
from resourcereader_server.slo.sections import SPEC_FIELDS

Schema = dict[str, Any]
FILE = Path(__file__).resolve().parent.parent / "deploy/values.schema.json"
MARK = '  "definitions": {\n'


class Definitions:
    """Objects by name. One that occurs twice is written once."""

    def __init__(self) -> None:
        self.by_name: dict[str, Schema] = {}

    def keys_of(self, schema: Schema, name: str, *, any_case: bool = False) -> Schema:
        """Only which keys there may be. The values are left to the reader, whose messages are better."""
        if "items" in schema:
            return {"items": self.keys_of(schema["items"], f"{name}Entry", any_case=any_case)}
        if isinstance(values := schema.get("additionalProperties"), dict):
            return {"additionalProperties": self.keys_of(values, f"{name}Value", any_case=any_case)}
        if "properties" not in schema:
            return {}
        inner = {
            key: self.keys_of(each, key, any_case=any_case) for key, each in schema["properties"].items()
        }
        named = {"patternProperties": {f"(?i)^{key}$": each for key, each in inner.items()}}
        is_open = schema.get("takesOtherKeys", False)
        return self._named(
            name, (named if any_case else {"properties": inner}) | {"additionalProperties": is_open}
        )

    def _named(self, name: str, schema: Schema) -> Schema:
        name = next((known for known, each in self.by_name.items() if each == schema), name)
        while self.by_name.setdefault(name, schema) != schema:
            name += "_"
        return {"$ref": f"#/definitions/{name}"}


def _with(schema: Schema, **more: Schema) -> Schema:
    return schema | {"properties": schema.get("properties", {}) | more}


def _volcano() -> Schema:
    # A plugin may have a section of its own.
    sections = schema_of(Volcano) | {"takesOtherKeys": True}
    return _with(
        {}, globalConfig=sections, nodesConfig={"items": _with(sections, selector=schema_of(LabelSelector))}
    )


def _koordinator() -> Schema:
    keys, chosen = {}, {"name": {}, "nodeSelector": schema_of(LabelSelector)}
    for key, field in SPEC_FIELDS.items():
        fields = schema_of(SPEC_TYPES[field])
        if field == HOST_APPLICATIONS:
            keys[key] = _with(
                {}, applications=fields, nodeConfigs={"items": _with({}, applications=fields, **chosen)}
            )
        else:
            keys[key] = _with({}, clusterStrategy=fields, nodeStrategies={"items": _with(fields, **chosen)})
    return {"properties": keys, "takesOtherKeys": True}


def generated() -> str:
    made = Definitions()
    made.by_name["lending"] = schema_of(Lending)
    made.keys_of(schema_of(Policy), "policy")
    made.keys_of(_volcano(), "volcano", any_case=True)
    made.keys_of(_koordinator(), "koordinator", any_case=True)
    lines = ",\n".join(f"    {json.dumps(name)}: {json.dumps(each)}" for name, each in made.by_name.items())
    return f"{FILE.read_text().partition(MARK)[0]}{MARK}{lines}\n  }}\n}}\n"


def main() -> None:
    if "--check" not in sys.argv:
        FILE.write_text(generated())
    elif generated() != FILE.read_text():
        sys.exit("deploy/values.schema.json is stale. Run `make stubs`.")


if __name__ == "__main__":
    main()
