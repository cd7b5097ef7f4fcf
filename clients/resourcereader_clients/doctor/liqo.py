"""Whether Liqo asks us, and whether its peers' pods are kept off the hosts."""

from collections.abc import AsyncIterator, Iterator

from resourcereader.apis.liqo.objects import LIQOS_CLASSES
from resourcereader.kube.cache.collection import list_all
from resourcereader.kube.objects.namespaces import NAMESPACES
from resourcereader_clients.doctor.findings import Commands, Finding, some_of
from resourcereader_clients.installation.installed import Installation
from resourcereader_clients.installation.objects import SERVER, SLICE_CONTROLLER, Workload, workloads

_MANAGERS = (
    workloads("deployments", name="liqo-controller-manager"),
    workloads(
        "deployments", labels="app.kubernetes.io/part-of=liqo,app.kubernetes.io/name=controller-manager"
    ),
)
POD_SECURITY_LABEL = "pod-security.kubernetes.io/enforce"
_CLASS_FLAG = "--default-resource-slice-class-enabled"


async def about_liqo(installation: Installation) -> AsyncIterator[Finding]:
    managers = {each.key: each for kind in _MANAGERS for each in await list_all(installation.api, kind)}
    manager = next(iter(managers.values()), None)
    flags_of_1 = (_CLASS_FLAG, "--authentication-enabled")
    if manager and (
        manager.program.flag("--resource-plugin-address") is not None
        or not (
            installation.slices.synced or any(manager.program.flag(each) is not None for each in flags_of_1)
        )
    ):
        found = _about_liqo_0(installation, manager)
    else:
        found = _about_liqo_1(installation, manager)
    for finding in found:
        yield finding


def _set_in_liqo(manager: Workload | None, value: str) -> str:
    namespace = manager.namespace if manager else "liqo"
    return f"helm upgrade liqo liqo/liqo -n {namespace} --reuse-values --set {value}"


def _about_liqo_0(installation: Installation, manager: Workload) -> Iterator[Finding]:
    address, namespace = manager.program.flag("--resource-plugin-address"), installation.namespace
    service, _, rest = (address or "").removeprefix("dns:///").rpartition(":")[0].partition(".")
    is_ours = (
        service.startswith("resourcereader") and (rest.partition(".")[0] or manager.namespace) == namespace
    )
    if not address or (SERVER in installation.parts and not is_ours):
        yield Finding(
            check="liqo",
            problem="Liqo is not pointed at resourcereader, so the policy does not decide its offers.",
            cause=f"its controller manager's --resource-plugin-address is {address or 'not set'}",
            mend=_set_in_liqo(
                manager, f"controllerManager.config.resourcePluginAddress=resourcereader.{namespace}:6001"
            ),
        )


def _about_liqo_1(installation: Installation, manager: Workload | None) -> Iterator[Finding]:
    slices = installation.slices.objects.values()
    if (manager or slices) and installation.parts and SLICE_CONTROLLER not in installation.parts:
        yield Finding(
            check="liqo",
            problem="Liqo is not pointed at resourcereader, so the policy does not decide its grants.",
            cause="Liqo 1.x asks with ResourceSlices, and the slice controller is not installed",
            mend=Commands(installation).helm("--set sliceController.enabled=true"),
        )
    unchecked = sorted(each.key for each in slices if each.class_name in LIQOS_CLASSES and each.grant)
    switch = manager.program.flag(_CLASS_FLAG) if manager else None
    if unchecked or (manager and switch != "false"):
        can_be_off = switch is not None and switch != "false"
        example = unchecked[0].split("/") if unchecked else ("NAMESPACE", "NAME")
        yield Finding(
            check="liqo-default-class",
            problem="Liqo's default class grants whatever a peer asks for"
            + (f", and has granted the {some_of('slice', unchecked)}." if unchecked else "."),
            cause="that class is switched on"
            if can_be_off
            else "this Liqo cannot switch that class off"
            if switch is None
            else "they were granted before that class was switched off",
            mend=_set_in_liqo(manager, "authentication.defaultResourceSliceClassEnabled=false")
            if can_be_off or not unchecked
            else "kubectl delete resourceslices.authentication.liqo.io -n {} {}".format(*example),
            is_fault=can_be_off or bool(unchecked),
            objects=unchecked,
        )


async def about_namespaces(installation: Installation) -> AsyncIterator[Finding]:
    """Liqo's own parts for a peer need their privileges."""
    open_ones = sorted(
        each.key
        for each in await list_all(installation.api, NAMESPACES)
        if each.peer
        and not each.is_tenants
        and each.labels.get(POD_SECURITY_LABEL) not in ("baseline", "restricted")
    )
    if open_ones:
        yield Finding(
            check="pod-security",
            problem=f"Pod Security is not enforced in the peers' {some_of('namespace', open_ones)}.",
            cause="without that label, or a default for the whole cluster, a peer can run a privileged pod",
            mend=f"kubectl label --overwrite ns {' '.join(open_ones[:50])} {POD_SECURITY_LABEL}=baseline",
            objects=open_ones,
        )
