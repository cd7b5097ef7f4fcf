from lab.crds import NODE_SLOS
from lab.processes import wait_for
from tests.support.slo_cases import fields_of

CONFIG_MAPS = "/api/v1/namespaces/koordinator-system/configmaps"
CONFIG_MAP = f"{CONFIG_MAPS}/slo-controller-config"
EVENTS = "/api/v1/namespaces/koordinator-system/events"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"


def config_map(data):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "slo-controller-config"},
        "data": data,
    }


def put_config(api, data):
    if not api.send("POST", CONFIG_MAPS, config_map(data)).ok:
        api.call("PUT", CONFIG_MAP, config_map(data))


def specs(api):
    return {each["metadata"]["name"]: each.get("spec", {}) for each in api.call("GET", NODE_SLOS)["items"]}


def reaches(api, wanted, name="a"):
    try:
        wait_for(lambda: name in (found := specs(api)) and fields_of(found[name], wanted) == wanted)
    except TimeoutError:
        assert fields_of(specs(api)[name], wanted) == wanted


def warnings(api, path=EVENTS):
    events = api.call("GET", path)["items"]
    return [f"{each['reason']} {each['message']}" for each in events if each["type"] == "Warning"]
