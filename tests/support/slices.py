"""Asking with a ResourceSlice, and waiting for the answer."""

from lab.liqo import create_slice, slice_path
from lab.processes import wait_for

POOL = "resourcereader.io/pool"
STORAGE = "/apis/storage.k8s.io/v1/storageclasses"


def status(api, name):
    return api.call("GET", slice_path(name)).get("status", {})


def condition(status):
    return next((each for each in status.get("conditions", ()) if each["type"] == "Resources"), {})


def reaches(api, name, reason, resources=None):
    def read():
        stored = status(api, name)
        return condition(stored).get("reason"), stored.get("resources")

    try:
        wait_for(lambda: read() == (reason, resources))
    except TimeoutError:
        assert read() == (reason, resources)
    found = condition(status(api, name))
    assert found["status"] == ("Denied" if resources is None else "Accepted")
    return found["message"]


def has_seen_one(controller, resource):
    """Each kind comes by a watch of its own, in no fixed order."""
    wait_for(lambda: controller.metric(f'informer_objects{{resource="{resource}"}}') == 1)


def granted(api, name, cpu, **options):
    create_slice(api, name, {"cpu": cpu}, **options)
    reaches(api, name, "Granted", {"cpu": cpu})


def denied(api, name, cpu, **options):
    create_slice(api, name, {"cpu": cpu}, **options)
    return reaches(api, name, "InsufficientResources")


def ask(api, name, **resources):
    api.call("PATCH", slice_path(name), {"spec": {"resources": resources}})
