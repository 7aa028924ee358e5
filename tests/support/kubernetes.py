"""A real Kubernetes control plane on loopback, with no kubelet."""

import json
import secrets
import ssl
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress

from .csi import program, running
from .remote import certificate, free_port, private

PATIENCE_SECONDS = 180


def path_of(item):
    """Return the path of the collection that an object belongs to."""
    version, kind = item["apiVersion"], item["kind"].lower()
    namespace = item["metadata"].get("namespace")
    inside = f"/namespaces/{namespace}" if namespace else ""
    plural = f"{kind}es" if kind.endswith("s") else f"{kind}s"
    return f"/{'apis' if '/' in version else 'api'}/{version}{inside}/{plural}"


class ControlPlane(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self._token, self._port = folder, secrets.token_hex(16), free_port()
        self._processes = {}
        self._cert, self._key = certificate(folder)
        trust = ssl.create_default_context(cafile=self._cert)
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        self._opener = urllib.request.build_opener(*handlers)

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self._start_api_server()
            admin = self.kubeconfig("admin", self._token)
            common = f"--kubeconfig={admin}", "--secure-port=0", "--leader-elect=false"
            # No kubelet sends heartbeats, so every node would be declared dead.
            self.run("kube-controller-manager", *common, "--controllers=*,-nodelifecycle")
            self.run("kube-scheduler", *common)
            undo.pop_all()
        return self

    def _start_api_server(self):
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.run(
            *("etcd", f"--data-dir={self.folder}/etcd", f"--initial-cluster=default={peers}"),
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
        )
        tokens = private(self.folder / "tokens.csv", f"{self._token},admin,admin,system:masters\n")
        self.run(
            *("kube-apiserver", f"--etcd-servers={clients}", f"--secure-port={self._port}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24"),
            *(f"--tls-cert-file={self._cert}", f"--tls-private-key-file={self._key}"),
            *(f"--token-auth-file={tokens}", "--authorization-mode=RBAC", "--allow-privileged"),
            f"--service-account-key-file={self._cert}",
            f"--service-account-signing-key-file={self._key}",
            "--service-account-issuer=https://kubernetes.invalid",
            "--disable-admission-plugins=TaintNodesByCondition",
        )
        self.until(lambda: self.get("/api/v1/namespaces/default"))

    def run(self, name, *options, **environment):
        log = self.folder / f"{name}.log"
        server = running(log, program(name), *options, env=environment)
        self._processes[name] = self.enter_context(server)

    def until(self, look):
        """Return what `look` gives, once that is true and it finds all that it asks for."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            assert not [name for name, x in self._processes.items() if x.poll() is not None]
            with suppress(LookupError, urllib.error.URLError):
                if found := look():
                    return found
            time.sleep(0.5)
        found = look()
        assert found, "Kubernetes never got there"
        return found

    def kubeconfig(self, name, token):
        server = {"server": f"https://127.0.0.1:{self._port}"}
        server["certificate-authority"] = str(self._cert)
        config = {
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }
        return private(self.folder / f"{name}.kubeconfig", json.dumps(config))

    def request(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        url, data = f"https://127.0.0.1:{self._port}{path}", body and json.dumps(body).encode()
        try:
            with self._opener.open(urllib.request.Request(url, data, headers, method=method)) as x:
                return json.load(x)
        except urllib.error.HTTPError as error:
            error.add_note(error.read().decode())
            raise

    def get(self, path):
        return self.request("GET", path)

    def items(self, path):
        return self.get(path)["items"]

    def create(self, item):
        """Return the new object's path. A field that Kubernetes does not know is an error."""
        self.request("POST", f"{path_of(item)}?fieldValidation=Strict", item)
        return f"{path_of(item)}/{item['metadata']['name']}"
