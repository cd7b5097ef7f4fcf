"""What the API server itself has counted."""

from prometheus_client.parser import text_string_to_metric_families

from lab.cluster import ApiServer

_WRITING_VERBS = ("POST", "PUT", "PATCH", "APPLY", "DELETE")


def writes_to(api: ApiServer, *resources: str) -> int:
    """Requests, whether or not they changed anything."""
    lines = api.send("GET", "/metrics").text.splitlines()
    text = "\n".join(line for line in lines if line.startswith("apiserver_request_total{"))
    return sum(
        int(sample.value)
        for metric in text_string_to_metric_families(text)
        for sample in metric.samples
        if sample.labels["resource"] in resources and sample.labels["verb"] in _WRITING_VERBS
    )
