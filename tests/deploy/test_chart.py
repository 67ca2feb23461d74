"""The chart against a real API server. No pod runs: there is no kubelet."""

import json
import os
import secrets
import ssl
import subprocess
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import pytest
import trustme
import yaml

from demo.servers import free_ports
from tests.cluster.support import until
from tests.deploy.support import CHART, ROOT, image_extras, of_kind, output, render, secrets_of
from tests.servers import need

VALUES = {
    "default": {},
    "gpu": {
        "gpu": {"enabled": True, "nodeSelector": {"pool": "gpu"}},
        "models": {"existingClaim": "models", "offline": True},
        "sources": {"existingClaim": "dumps"},
        "roles": {"gateway": {"maxReplicas": 5}},
        "ingress": {"enabled": True, "host": "kg.example.org", "tlsSecret": "tls"},
        "refresh": {"enabled": True},
        "backup": {"existingClaim": "backups"},
        "settings": {"contact": "me@example.org", "max_image_pixels": 200_000_000},
    },
    "external": {
        "postgres": {"external": "postgresql://u:p@db.example.org/kg"},
        "redis": {"external": "rediss://:p@redis.example.org/0"},
        "qdrant": {"external": "https://qdrant.example.org:6333", "apiKey": "k"},
        "objects": {"external": "s3://bucket/kg", "accessKey": "a", "secretKey": "s"},
    },
}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    folder, token, authority = tmp_path_factory.mktemp("k8s"), secrets.token_hex(), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_pem.write_to_path(folder / "key")
    issued.cert_chain_pems[0].write_to_path(folder / "cert")
    authority.cert_pem.write_to_path(folder / "ca")
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    store, peer, port = free_ports(3)
    store, peer, url = (
        f"http://127.0.0.1:{store}",
        f"http://127.0.0.1:{peer}",
        f"https://127.0.0.1:{port}",
    )
    etcd = [need("etcd"), f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls={peer}", "--unsafe-no-fsync"]
    server = [need("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]
    server += ["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"]
    server += ["--tls-cert-file=cert", "--tls-private-key-file=key", "--token-auth-file=tokens"]
    server += ["--service-account-key-file=key", "--service-account-signing-key-file=key"]
    # No controller runs here to make a namespace's default account.
    server += [f"--service-account-issuer={url}", "--disable-admission-plugins=ServiceAccount"]
    trust = ssl.create_default_context(cafile=folder / "ca")
    headers = {"Authorization": f"Bearer {token}"}
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for command in (etcd, server):
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=log))
            stack.callback(process.kill)
        api = httpx.Client(base_url=url, verify=trust, headers=headers, trust_env=False, timeout=60)

        def is_ready():
            assert process.poll() is None, (folder / "log").read_text()[-2000:]
            with suppress(httpx.HTTPError):
                return api.get("/readyz").is_success

        until(is_ready)
        helm = [need("helm"), f"--kube-apiserver={url}", f"--kube-ca-file={folder / 'ca'}"]
        helm += [f"--kube-token={token}", f"--kubeconfig={os.devnull}", "--qps=500"]
        yield SimpleNamespace(api=api, helm=helm)


def pods_of(objects):
    for each in of_kind(objects, "Deployment", "StatefulSet", "CronJob", "Pod"):
        spec = each["spec"].get("jobTemplate", each)["spec"]
        pod = spec.get("template", each)["spec"]
        for claim in spec.get("volumeClaimTemplates", ()):
            volume = {"name": claim["metadata"]["name"], "emptyDir": {}}
            pod.setdefault("volumes", []).append(volume)
        yield {"metadata": {"name": each["metadata"]["name"]}, "spec": pod}


@pytest.mark.parametrize("name", VALUES)
def test_it_installs_upgrades_and_uninstalls_under_the_restricted_level(kubernetes, name):
    api, values, inside = kubernetes.api, json.dumps(VALUES[name]), f"namespaces/{name}-kg"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    namespace = {"metadata": {"name": f"{name}-kg", "labels": labels}}
    api.post("/api/v1/namespaces", json=namespace).raise_for_status()
    helm = [*kubernetes.helm, f"--namespace={name}-kg"]

    def secret():
        return secrets_of(api.get(f"/api/v1/{inside}/secrets/kg-aspectkg").json())

    def deployments():
        return api.get(f"/apis/apps/v1/{inside}/deployments").json()["items"]

    output(*helm, "install", "kg", CHART, "-f", "-", input=values)
    first = secret()
    output(*helm, "upgrade", "kg", CHART, "-f", "-", "--set=settings.task_lease=60", input=values)
    assert secret() == first
    assert [each["metadata"]["generation"] for each in deployments()] == [2] * 9

    # The level is enforced on pods alone, so each workload's is offered by itself.
    for pod in pods_of(render(VALUES[name])):
        answer = api.post(f"/api/v1/{inside}/pods?dryRun=All", json=pod)
        assert answer.is_success, answer.text
    del pod["spec"]["securityContext"]
    assert "PodSecurity" in api.post(f"/api/v1/{inside}/pods?dryRun=All", json=pod).text

    output(*helm, "uninstall", "kg")
    assert (deployments(), secret()) == ([], first)


def test_values_reach_the_right_places():
    objects = render(
        VALUES["gpu"] | {"keda": {"enabled": True}, "roles": {"harvest-worker": {"maxReplicas": 4}}}
    )
    pods = {pod["metadata"]["name"]: pod["spec"] for pod in pods_of(objects)}
    on_gpu = [
        n for n, p in pods.items() if "nvidia.com/gpu" in p["containers"][0]["resources"]["limits"]
    ]
    assert on_gpu == ["kg-aspectkg-embedding"]
    assert of_kind(objects, "ConfigMap")[0]["data"]["ASPECTKG_MAX_IMAGE_PIXELS"] == "200000000"
    assert (
        of_kind(objects, "ScaledObject")[0]["spec"]["triggers"][0]["metadata"]["listName"]
        == "harvest"
    )
    own = render(VALUES["external"] | {"secrets": {"existing": "mine"}})
    assert of_kind(own, "Secret", "StatefulSet") == []
    with pytest.raises(AssertionError, match="replica"):
        render({"roles": {"kg": {"replica": 3}}})


def test_the_policy_lets_out_the_ports_that_external_stores_name():
    values = {
        "postgres": {"external": "postgresql://u:123@db.example.org:6432/kg?sslmode=require"},
        "redis": {"external": "rediss://:123@redis.example.org/0"},
        "objects": {"external": "s3://bucket/kg", "endpoint": "http://files.example.org:9000"},
    }
    policies = {p["metadata"]["name"]: p for p in of_kind(render(values), "NetworkPolicy")}
    rules = policies["kg-aspectkg-roles"]["spec"]["egress"]
    assert [rule["ports"][0]["port"] for rule in rules] == [6432, 6379, 9000]


def test_tls_that_the_probes_could_not_speak_is_refused():
    with pytest.raises(AssertionError, match="speak no TLS"):
        render({"settings": {"service_tls": True}})


def test_skaffold_names_real_targets_and_values():
    config = yaml.safe_load((ROOT / "skaffold.yaml").read_text())
    (release,) = config["deploy"]["helm"]["releases"]
    patches = [patch for profile in config["profiles"] for patch in profile["patches"]]
    for patch in patches:
        parent = config
        for step in patch["path"].split("/")[1 : None if patch["op"] == "replace" else -1]:
            parent = parent[int(step) if isinstance(parent, list) else step]
    added = [patch["value"] for patch in patches]
    artifacts = [*config["build"]["artifacts"], *(v for v in added if "docker" in v)]
    assert {artifact["docker"]["target"] for artifact in artifacts} == image_extras().keys()
    images = {f"{{{{.IMAGE_FULLY_QUALIFIED_{a['image'].replace('-', '_')}}}}}" for a in artifacts}
    for values in (release["setValueTemplates"], *(v for v in added if "docker" not in v)):
        assert {value for name, value in values.items() if name.startswith("images.")} <= images
        given = [f"--set={n}={'image' if v in images else v}" for n, v in values.items()]
        text = output(
            need("helm"), "template", release["name"], release["chartPath"], *given, cwd=ROOT
        )
        assert f"name: {config['portForward'][0]['resourceName']}\n" in text
