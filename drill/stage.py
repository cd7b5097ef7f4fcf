"""Everything that runs in a drill, and the handles by which it is broken."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trustme

from drill import settings
from drill.lender import NODE_NAME, Lender
from lab.cgroups import KubeletTree
from lab.cluster import PODS, Cluster
from lab.crds import install_node_slo_crd
from lab.lending import agent_token
from lab.objects import node, pod
from lab.processes import Process, free_port, wait_for
from lab.proxy import Proxy
from lab.server import Daemon, Server
from lab.webhook import Webhook, registered

SERVERS = ("server-0", "server-1")
CONTROLLERS = ("controller-0", "controller-1")
AGENT, WEBHOOK = "agent", "webhook"
_BORROWING = "borrowing"
STATE_BYTES = 2 << 20
_LEASE_SECONDS = 4

_CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
_READ = ["get", "list", "watch"]
_WRITE = [*_READ, "create", "patch", "delete"]
_RIGHTS = {
    "server": {"nodes": _READ, "pods": _READ, "tokenreviews": ["create"], "nodes/status": ["patch"]},
    "controller": {"nodes": _READ} | dict.fromkeys(("nodeslos", "configmaps", "leases", "events"), _WRITE),
    "webhook": dict.fromkeys(("namespaces", "configmaps"), _READ),
    "agent": dict.fromkeys(("configmaps", "nodeslos"), _READ)
    | {"pods": [*_READ, "delete"]}
    | dict.fromkeys(("nodes", "nodes/status", "pods/eviction", "pods/status", "events"), _WRITE),
}
# A list of the pods then takes about a second, so polling would catch a cache that is served half built.
_SERVER_BYTES_PER_SECOND = 80_000
_BALLAST_NODES, _BALLAST_PODS = 8, 80


class Stage:
    """All that it starts ends with `running`."""

    def __init__(self, folder: Path, running: ExitStack) -> None:
        self.folder = folder
        self._running = running
        tree = running.enter_context(KubeletTree(folder))
        self._host_root = tree.host_root
        self.state_dir = running.enter_context(_small_disk(folder / "state"))
        self.cluster = running.enter_context(Cluster(folder))
        self.api = self.cluster.api
        self.lender = Lender(self.cluster, tree)
        self._add_ballast()

        self.ports = {name: free_port() for name in SERVERS}
        self.tls_ports = {name: free_port() for name in SERVERS}
        self.api_proxies = {
            name: running.enter_context(
                Proxy(self.api.port, bytes_per_second=_SERVER_BYTES_PER_SECOND if name in SERVERS else None)
            )
            for name in (*SERVERS, *CONTROLLERS, AGENT, WEBHOOK)
        }
        self.publish_proxies = [running.enter_context(Proxy(port)) for port in self.tls_ports.values()]

        install_node_slo_crd(self.api)
        self.put_policy(settings.POLICY)
        self.put_agent_config(settings.AGENT_CONFIG)
        self.put_thresholds(settings.THRESHOLDS)
        self.put_lending(settings.LENDING)
        self._webhook_port = free_port()
        borrowing = {"name": _BORROWING, "labels": {"resourcereader.io/capacity": "idle"}}
        self.api.call("POST", "/api/v1/namespaces", {"metadata": borrowing})
        # The churn's peers name their nodes, which the webhook would refuse.
        running.enter_context(registered(self.cluster, self._webhook_port, only_in=_BORROWING))
        self.issue_certificates()
        self.issue_tokens()
        self.daemons: dict[str, Daemon] = {}
        for name in self.api_proxies:
            self.start(name)

    @property
    def proxies(self) -> list[Proxy]:
        return [*self.api_proxies.values(), *self.publish_proxies]

    def start(self, name: str) -> None:
        """Does not wait for it."""
        folder, role = self.folder, name.partition("-")[0]
        kubeconfig = self.cluster.write_kubeconfig(
            folder / f"{name}.kubeconfig",
            user={"tokenFile": f"{role}.token"},
            port=self.api_proxies[name].port,
            namespace="default",
        )
        flags: list[object] = ["--kubeconfig", kubeconfig]
        daemon: Daemon
        if name in SERVERS:
            flags += ["--policy", folder / "policy.json", "--tls-listen", f"127.0.0.1:{self.tls_ports[name]}"]
            flags += ["--tls-cert", folder / "listener.crt", "--tls-key", folder / "listener.key"]
            daemon = Server(folder, *flags, port=self.ports[name])
        elif name == WEBHOOK:
            daemon = Webhook(
                self.cluster, folder, *flags, "--policy", folder / "policy.json", port=self._webhook_port
            )
        elif name in CONTROLLERS:
            flags += ["--config-namespace", "default", "--lease-seconds", _LEASE_SECONDS]
            daemon = Daemon(folder, "slo-controller", *flags)
        else:
            flags += ["--node-name", NODE_NAME, "--namespace", "default"]
            flags += ["--cpu-pressure-seconds", 2, "--lending-config-map", "lending"]
            flags += ["--host-root", self._host_root, "--state-dir", self.state_dir]
            flags += ["--token-file", self._publishing_token, "--tls-ca", folder / "listener-ca.crt"]
            flags += [f"--server=127.0.0.1:{proxy.port}" for proxy in self.publish_proxies]
            daemon = Daemon(folder, "agent", *flags)
        self.daemons[name] = self._running.enter_context(daemon)

    def kill(self, name: str) -> None:
        self.daemons.pop(name).kill()

    def leaders(self) -> list[str]:
        return [name for name in CONTROLLERS if name in self.daemons and self.daemons[name].metric("leader")]

    def put_policy(self, text: str) -> None:
        self._replace("policy.json", text.encode())

    def put_agent_config(self, text: str) -> None:
        self._put_config_map("volcano-agent-configuration", {"colocation-config": text})

    def put_lending(self, text: str) -> None:
        self._put_config_map("lending", {"lending.yaml": text})

    def admitted_requests(self) -> Mapping[str, str] | None:
        """Of a plain pod in a namespace that borrows. None if it is refused."""
        plain = pod("plain", {"cpu": "250m"}, on=None)
        plain["metadata"]["namespace"] = _BORROWING
        reply = self.api.send("POST", f"/api/v1/namespaces/{_BORROWING}/pods?dryRun=All", plain)
        return reply.json()["spec"]["containers"][0]["resources"]["requests"] if reply.ok else None

    def put_thresholds(self, text: str) -> None:
        self._put_config_map("slo-controller-config", {settings.THRESHOLD_KEY: text, **settings.CPU_PRIORITY})

    def issue_certificates(self) -> None:
        """From a new authority, so whoever keeps an old file cannot connect."""
        self.authority = trustme.CA()
        issued = self.authority.issue_cert("127.0.0.1")
        self._replace("listener.crt", issued.cert_chain_pems[0].bytes())
        self._replace("listener.key", issued.private_key_pem.bytes())
        self._replace("listener-ca.crt", self.authority.cert_pem.bytes())

    def issue_tokens(self) -> None:
        """`accounts` then holds the path and the token of each new account."""
        self.accounts = {role: self.cluster.service_account(verbs) for role, verbs in _RIGHTS.items()}
        for role, (_, token) in self.accounts.items():
            self._replace(f"{role}.token", token.encode())
        # Deleting the pod that a token is bound to revokes it.
        self.api.call(
            "DELETE",
            f"{PODS}?gracePeriodSeconds=0&fieldSelector=spec.serviceAccountName=resourcereader-agent",
        )
        self._publishing_token = agent_token(self.cluster, self.folder, NODE_NAME)

    def _add_ballast(self) -> None:
        """Its names sort before and after all others, so a list that is cut anywhere lacks some of it."""
        names = [f"{'az'[number % 2]}-ballast-{number}" for number in range(_BALLAST_PODS)]
        nodes, origins = names[:_BALLAST_NODES], (None, *settings.SHARES)
        self.api.create(*(node(name, labels={settings.POOL_LABEL: settings.BALLAST}) for name in nodes))
        for number, name in enumerate(names):
            on, origin = nodes[number % len(nodes)], origins[number % len(origins)]
            self.api.create(pod(name, {"cpu": "300m", "memory": "1Gi"}, on=on, origin=origin))

    def _put_config_map(self, name: str, data: Mapping[str, str]) -> None:
        body = {"metadata": {"name": name}, "data": data}
        if not self.api.send("POST", _CONFIG_MAPS, body).ok:
            self.api.call("PUT", f"{_CONFIG_MAPS}/{name}", body)

    def _replace(self, name: str, content: bytes) -> None:
        scratch = self.folder / f"{name}.new"
        scratch.write_bytes(content)
        scratch.replace(self.folder / name)


@contextmanager
def _small_disk(folder: Path) -> Iterator[Path]:
    """A tmpfs in a child's mount namespace. It goes with the child, so no mount can be left behind."""
    folder.mkdir()
    script = f'mount -t tmpfs -o size={STATE_BYTES} drill "$0" && echo mounted && exec sleep 1800'
    command = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, str(folder)]
    with Process(command, folder.with_suffix(".log")) as holder:

        def mounted() -> bool:
            holder.require_alive()
            return holder.output.endswith("mounted\n")

        wait_for(mounted)
        yield Path(f"/proc/{holder.child.pid}/root{folder}")
