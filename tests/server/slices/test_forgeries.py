"""A consumer that writes its own status, as it can where the chart's admission policy is off."""

import pytest

from lab.liqo import AUTHENTICATED, create_slice, slice_path
from lab.objects import pod
from lab.peering import Peering
from lab.processes import wait_for
from tests.support.offer_cases import GPU
from tests.support.slices import condition, denied, granted, reaches


def accepted(reason="Granted", **resources):
    return {
        "conditions": [AUTHENTICATED, {"type": "Resources", "status": "Accepted", "reason": reason}],
        "resources": resources,
    }


def forge(api, name, status):
    api.call("PATCH", f"{slice_path(name)}/status", {"status": status})


@pytest.mark.parametrize("while_down", [False, True])
def test_a_forged_status_is_put_right_and_reserves_nothing(api, start, while_down):
    first = start()
    granted(api, "small", "2")
    denied(api, "large", "7")
    if while_down:
        first.child.terminate()
        first.child.wait()
    api.call("PATCH", slice_path("small"), {"spec": {"resources": {"cpu": "9"}}})
    forge(api, "small", accepted("ResourceSliceResourcesAccepted", cpu="9", **{GPU: "-1"}))
    forge(api, "large", accepted(cpu="7"))
    if while_down:
        start()
    reaches(api, "small", "EarlierGrantKept", {"cpu": "2", GPU: "0"})
    reaches(api, "large", "InsufficientResources")
    granted(api, "honest", "6", peer="milan")


def test_with_no_record_yet_a_grant_stays_if_its_pool_could_have_made_it(api, start):
    api.create(pod("owner", {"cpu": "8"}))
    create_slice(api, "from-before", {"cpu": "6"}, status=accepted(cpu="6"))
    create_slice(api, "made-up", {"cpu": "50"}, status=accepted(cpu="50"))
    start()
    reaches(api, "made-up", "InsufficientResources")
    reaches(api, "from-before", "Granted", {"cpu": "6"})


def test_a_slice_cannot_name_another_peer_than_its_namespace_does(api, start):
    namespace = Peering(api, "rome").namespace
    start()
    create_slice(api, "posing", {"cpu": "8"}, peer="milan", namespace=namespace)
    try:
        wait_for(
            lambda: (
                condition(api.call("GET", slice_path("posing", namespace))["status"]).get("reason")
                == "WrongPeer"
            )
        )
        granted(api, "real", "8", peer="milan")
    finally:
        api.call("DELETE", slice_path("", namespace))


def test_with_only_the_rights_of_the_last_release_it_still_grants_and_says_what_it_lacks(
    api, cluster, start, tmp_path
):
    rights = {
        kind: ["list", "watch"] for kind in ("nodes", "pods", "resourceslices", "tenants", "storageclasses")
    }
    _, token = cluster.service_account(
        rights | {"resourceslices/status": ["patch"], "events": ["create"], "leases": ["*"]}
    )
    running = start(kubeconfig=cluster.write_kubeconfig(tmp_path / "limited", user={"token": token}))
    granted(api, "s", "2")
    forge(api, "s", accepted(cpu="8"))
    reaches(api, "s", "Granted", {"cpu": "2"})
    assert (
        running.output.count("kept only in memory") == running.output.count("going on without checking") == 1
    )
