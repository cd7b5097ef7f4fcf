"""Finds the pod or workload in what a person hands over."""

import json
from collections.abc import Mapping

from resourcereader.advice.demand import Demand, demand_of, pod_spec_path
from resourcereader.documents.json_documents import JsonDocuments
from resourcereader.documents.objects import name_of, objects_in
from resourcereader.documents.parse import parse_documents
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader.peer_pods.delivery import ANTI_AFFINITY_ANNOTATION, RUNTIME_ANNOTATION

MAX_MANIFEST_MIB = 16
MAX_WORKLOAD_BYTES = 512 << 10

Manifest = str | Mapping[str, object]


def workload_json(manifest: Manifest, *, name: str | None = None) -> str:
    """The one workload, checked, as the RPC takes it. Other kinds beside it are passed over."""
    documents = parse_documents(manifest) if isinstance(manifest, str) else [dict(manifest)]
    workloads = [each for each in objects_in(documents) if pod_spec_path(each)]
    chosen = [
        each for each in workloads if name in (None, name_of(each), f"{each.get('kind')}/{name_of(each)}")
    ]
    if not workloads:
        raise InputError("holds no Pod, and no workload with a pod template")
    if len(chosen) != 1:
        found = ", ".join(quoted(f"{each.get('kind')}/{name_of(each)}") for each in workloads[:10])
        raise InputError(f"holds {found}; choose one with --workload")
    # Metadata and status can be most of an object, and have little bearing.
    kept: dict[str, object] = {
        key: chosen[0][key] for key in ("kind", "spec", "template") if key in chosen[0]
    }
    if annotations := _liqos_annotations(chosen[0].get("metadata")):
        kept["metadata"] = {"annotations": annotations}
    try:
        text = json.dumps(kept, separators=(",", ":"), default=str)
    except RecursionError:
        raise InputError("is nested too deeply") from None
    demand_of_json(text)
    return text


def _liqos_annotations(metadata: object) -> dict[str, object]:
    written = metadata.get("annotations") if isinstance(metadata, dict) else None
    keys = (ANTI_AFFINITY_ANNOTATION, RUNTIME_ANNOTATION)
    return {key: written[key] for key in keys if key in written} if isinstance(written, dict) else {}


def demand_of_json(text: str, *, through_liqo: bool = False) -> Demand:
    """JSON alone, and small, since a peer's request is parsed on the server's loop."""
    if len(text) > MAX_WORKLOAD_BYTES:
        raise InputError(f"the workload is larger than the limit of {MAX_WORKLOAD_BYTES >> 10} KiB")
    documents = list(JsonDocuments(text, lambda item: item))
    if len(documents) != 1:
        raise InputError("expected one JSON object")
    return demand_of(documents[0], through_liqo=through_liqo)
