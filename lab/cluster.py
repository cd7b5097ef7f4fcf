"""A real control plane: etcd, kube-apiserver and, on request, kube-scheduler. No kubelet runs."""

import json
import secrets
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import requests
import trustme

from lab.processes import Process, free_port, wait_for
from lab.programs import program

Object = dict[str, Any]
NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


SERVICE_RANGE = "198.51.100.0/24"
SERVICE_HOST = "198.51.100.1"


class ApiServer:
    """One kube-apiserver, with an administrator's connection to it."""

    def __init__(self, folder: Path, etcd_url: str, token: str, *, for_pods: bool = False) -> None:
        self.host, self.port = (SERVICE_HOST, 443) if for_pods else ("127.0.0.1", free_port())
        self.url = f"https://{self.host}:{self.port}"
        self._for_pods = for_pods
        self._folder = folder
        self._etcd_url = etcd_url
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(folder / "ca.crt")
        self._session.headers["Authorization"] = f"Bearer {token}"

    def start(self, seconds: float = 90) -> None:
        folder = self._folder
        command = [
            program("kube-apiserver"),
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={self.host}",
            f"--advertise-address={self.host}",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={folder}/server.crt",
            f"--tls-private-key-file={folder}/server.key",
            f"--client-ca-file={folder}/ca.crt",
            f"--token-auth-file={folder}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={folder}/server.key",
            f"--service-account-signing-key-file={folder}/server.key",
            "--service-account-issuer=lab",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--kubelet-preferred-address-types=InternalIP",
            # No kube-proxy runs, so a webhook is reached by its pod's address.
            f"--enable-aggregator-routing={self._for_pods}",
            # Both wait for a controller manager, which runs only where pods do.
            *([] if self._for_pods else ["--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"]),
        ]
        self.process = Process(command, folder / f"apiserver-{self.port}.log")
        try:
            wait_for(self._is_ready, seconds=seconds, pause=0.1)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()

    def _is_ready(self) -> bool:
        self.process.require_alive()
        try:
            return self.send("GET", "/readyz").ok and self.send("GET", "/api/v1/namespaces/default").ok
        except requests.ConnectionError:
            return False

    def send(
        self, method: str, path: str, body: Object | None = None, *, token: str = ""
    ) -> requests.Response:
        """As the administrator, or as the holder of `token`."""
        headers = {
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"
        }
        if token:
            headers["Authorization"] = f"Bearer {token}"
        return self._session.request(method, self.url + path, json=body, headers=headers, timeout=120)

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        response = self.send(method, path, body)
        if not response.ok:
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text}")
        return dict(response.json())

    def projected_token(self, account_path: str, pod_name: str, audiences: Sequence[str]) -> str:
        """As the kubelet would ask for it: bound to a pod, and so to that pod's node."""
        spec = {
            "audiences": audiences,
            "boundObjectRef": {"kind": "Pod", "apiVersion": "v1", "name": pod_name},
        }
        return str(self.call("POST", f"{account_path}/token", {"spec": spec})["status"]["token"])

    def watch(self, path: str) -> Iterator[bytes]:
        return self._session.get(self.url + path, stream=True).iter_lines(chunk_size=1 << 20)

    def create(self, *objects: Object) -> None:
        """Creates nodes and pods, with the status that a kubelet would have written."""
        for item in objects:
            if item["kind"] == "Node":
                self.call("POST", NODES, item)
                continue
            self.call("POST", PODS, item)
            if "status" in item:
                self.call("PATCH", f"{PODS}/{item['metadata']['name']}/status", {"status": item["status"]})

    def delete_pod(self, name: str) -> None:
        self.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

    def clear(self) -> None:
        self.call("DELETE", PODS, {"kind": "DeleteOptions", "apiVersion": "v1", "gracePeriodSeconds": 0})
        self.call("DELETE", NODES)


class Cluster:
    def __init__(self, folder: Path, *, for_pods: bool = False) -> None:
        """`for_pods` puts the API server where pods look for it, which needs our own network namespace."""
        self.folder = folder
        self._for_pods = for_pods
        self.authority = trustme.CA()
        self.token = secrets.token_hex(16)
        self.etcd_port = free_port()
        self._etcd_url = f"http://127.0.0.1:{self.etcd_port}"
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self._write_credentials()
        with ExitStack() as self._running:
            self.start_etcd()
            self.api = self.add_api_server()
            self.kubeconfig = self.write_kubeconfig(self.folder / "kubeconfig")
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def _write_credentials(self) -> None:
        certificate = self.authority.issue_cert("127.0.0.1", SERVICE_HOST)
        self.authority.cert_pem.write_to_path(self.folder / "ca.crt")
        certificate.cert_chain_pems[0].write_to_path(self.folder / "server.crt")
        certificate.private_key_pem.write_to_path(self.folder / "server.key")
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")

    def start_etcd(self) -> None:
        """After `etcd.kill()`, it comes back with its data."""
        command = [
            program("etcd"),
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
        ]
        self.etcd = self._running.enter_context(Process(command, self.folder / "etcd.log"))

    def compact_etcd(self) -> None:
        """Drops all history. A running API server still serves watches from its own cache."""
        with requests.Session() as session:
            session.trust_env = False
            status = session.post(f"{self._etcd_url}/v3/maintenance/status", json={}, timeout=30).json()
            request = {"revision": status["header"]["revision"], "physical": True}
            session.post(f"{self._etcd_url}/v3/kv/compaction", json=request, timeout=30).raise_for_status()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """For a moment's measurement of a worker node, which would not run the control plane."""
        children = (self.api.process.child, self.etcd.child)
        for child in children:
            child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for child in children:
                child.send_signal(signal.SIGCONT)

    def add_api_server(self, *, etcd_port: int | None = None) -> ApiServer:
        server = ApiServer(
            self.folder,
            f"http://127.0.0.1:{etcd_port or self.etcd_port}",
            self.token,
            for_pods=self._for_pods,
        )
        server.start()
        self._running.callback(server.kill)
        return server

    def start_scheduler(self) -> Process:
        command = [program("kube-scheduler"), f"--kubeconfig={self.kubeconfig}"]
        flags = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000")
        return Process([*command, *flags], self.folder / "scheduler.log")

    def write_kubeconfig(
        self,
        path: Path,
        *,
        user: Mapping[str, object] | None = None,
        port: int | None = None,
        namespace: str = "",
    ) -> Path:
        server = f"https://{self.api.host}:{port or self.api.port}"
        cluster = {"server": server, "certificate-authority": str(self.folder / "ca.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": self.token} if user is None else user}],
            "contexts": [
                {"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": namespace}}
            ],
        }
        path.write_text(json.dumps(config))
        return path

    def service_account(self, verbs: Mapping[str, list[str]]) -> tuple[str, str]:
        """The path and the token of a new account that may use just these verbs on each resource."""
        name = f"account-{secrets.token_hex(4)}"
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        metadata = {"metadata": {"name": name}}
        rules = [{"apiGroups": ["*"], "resources": [kind], "verbs": may} for kind, may in verbs.items()]
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
        }
        self.api.call("POST", accounts, metadata)
        self.api.call("POST", f"{RBAC}/clusterroles", metadata | {"rules": rules})
        self.api.call("POST", f"{RBAC}/clusterrolebindings", metadata | binding)
        issued = self.api.call("POST", f"{accounts}/{name}/token", {"spec": {}})
        return f"{accounts}/{name}", issued["status"]["token"]
