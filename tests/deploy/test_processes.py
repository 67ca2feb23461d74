"""What the chart and Compose would run, as local processes, each with only its image's packages.

Only addresses and paths are replaced. There is no Qdrant server, so its address becomes a folder.
"""

import json
import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import httpx
import pytest
import yaml

import aspectkg
from aspectkg.errors import NotFoundError
from demo.cluster import ROLES
from demo.servers import free_ports
from tests.cluster.support import until
from tests.deploy.images import clean_python
from tests.deploy.support import (
    CHART,
    ROOT,
    compose,
    image_extras,
    of_kind,
    output,
    render,
    secrets_of,
)
from tests.fake_web import FakeWeb
from tests.servers import need

# Where the models are cached and fetched from.
INHERITED = ("PATH", "HOME", "HF_", "SSL_", "REQUESTS_", "OMP_", "OPENBLAS_", "PYTHONPATH")


def from_chart(model):
    objects = render({"settings": {"image_model": model}})
    secrets = secrets_of(of_kind(objects, "Secret")[0])
    shared = next(m["data"] for m in of_kind(objects, "ConfigMap") if "AWS_REGION" in m["data"])
    services = {
        f"{s['metadata']['name']}:{p['port']}"
        for s in of_kind(objects, "Service")
        for p in s["spec"]["ports"]
    }
    assert {value for name, value in shared.items() if name.endswith("_ADDRESS")} <= services
    roles = {}
    for deployment in of_kind(objects, "Deployment"):
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        refs = {v["name"]: v["valueFrom"].get("secretKeyRef") for v in container["env"]}
        own = {name: secrets[ref["key"]] for name, ref in refs.items() if ref}
        target = container["image"].removeprefix("aspectkg-").partition(":")[0]
        roles[container["name"]] = (target, container["args"], shared | own)
    return roles, secrets["keys"], secrets["api-key"], secrets["metrics-key"]


def from_compose(model):
    config, secrets = compose("cpu", ASPECTKG_IMAGE_MODEL=model)
    built = {name: service for name, service in config["services"].items() if "build" in service}
    roles = {n: (s["build"]["target"], s["command"], s["environment"]) for n, s in built.items()}
    keys, metrics_key = (config["configs"][name]["content"] for name in ("keys", "metrics-key"))
    return roles, keys, secrets["API_KEY"], metrics_key


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    return {n: clean_python(tmp_path_factory.mktemp(n), e) for n, e in image_extras().items()}


@contextmanager
def started(described, pythons, folder, stores, web):
    roles, keys, api_key, metrics_key = described
    assert roles.keys() == set(ROLES)
    redis, postgres, seaweed = stores
    (folder / "keys").write_text(keys)
    free = iter(free_ports(2 * len(roles)))
    http, grpc = ({role: next(free) for role in roles} for _ in range(2))
    local = (
        redis.environment()
        | seaweed.environment()
        | {
            "ASPECTKG_DATABASE_URL": postgres.new_database(),
            "ASPECTKG_BLOB_URL": seaweed.new_prefix(),
            "ASPECTKG_API_KEYS_FILE": str(folder / "keys"),
            "ASPECTKG_QDRANT_URL": "",
            **{f"ASPECTKG_{role.upper()}_ADDRESS": f"127.0.0.1:{grpc[role]}" for role in roles},
        }
    )
    added = {name: value for name, value in os.environ.items() if name.startswith(INHERITED)}
    added |= web.environment() | {"ASPECTKG_VECTORS_FOLDER": str(folder / "vectors")}
    with ExitStack() as stack:
        processes = {}
        for role, (target, arguments, environment) in roles.items():
            moved = {
                "0.0.0.0": "127.0.0.1",
                "8000": http[role],
                "9090": http[role],
                "50051": grpc[role],
            }
            command = [
                pythons[target],
                "-m",
                "aspectkg_cli",
                *(str(moved.get(a, a)) for a in arguments),
            ]
            own = {name: local.get(name, value) for name, value in environment.items()}
            log = stack.enter_context((folder / role).open("w"))
            process = subprocess.Popen(command, env=own | added, cwd=folder, stderr=log)
            processes[role] = stack.enter_context(process)
            stack.callback(process.kill)

        def is_ready(role):
            assert processes[role].poll() is None, (folder / role).read_text()
            with suppress(httpx.HTTPError):
                return httpx.get(f"http://127.0.0.1:{http[role]}/readyz", verify=False).is_success

        for role in roles:
            until(lambda role=role: is_ready(role))
        with aspectkg.open_graph(f"http://127.0.0.1:{http['gateway']}", api_key=api_key) as graph:
            yield SimpleNamespace(graph=graph, ports=http, metrics_key=metrics_key)


@contextmanager
def prometheus(folder, cluster):
    config = yaml.safe_load((ROOT / "deploy/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    for group in config["scrape_configs"][0]["static_configs"]:
        group["targets"] = [
            f"127.0.0.1:{cluster.ports[t.partition(':')[0]]}" for t in group["targets"]
        ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / "key").write_text(cluster.metrics_key)
    (folder / "alerts.yaml").symlink_to(CHART / "files/alerts.yaml")
    address = f"127.0.0.1:{free_ports(1)[0]}"
    command = [need("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=series"]

    def ask(expression):
        with suppress(httpx.HTTPError):
            query = {"query": expression.replace("$__rate_interval", "1m")}
            answer = httpx.get(f"http://{address}/api/v1/query", params=query, verify=False)
            return answer.raise_for_status().json()["data"]["result"]

    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder) as process:
        try:
            yield ask
        finally:
            process.kill()


def use(graph, web):
    assert graph.build(web.titles[0]).counts.added == 1
    assert graph.search("a picture").images
    assert graph.link(web.titles[0], "It has striped fur.").aspects[0].path == ["Anatomy"]
    assert graph.check().problems == []
    with pytest.raises(NotFoundError):
        graph.entity("Nobody")


def test_the_charts_processes_build_and_answer(pythons, tmp_path, tiny, redis, postgres, seaweed):
    stores = (redis, postgres, seaweed)
    with (
        FakeWeb() as web,
        started(from_chart(tiny.image_model), pythons, tmp_path, stores, web) as c,
    ):
        use(c.graph, web)


def test_composes_processes_do_too_and_fill_every_panel(
    pythons, tmp_path, tiny, redis, postgres, seaweed
):
    described, stores = from_compose(tiny.image_model), (redis, postgres, seaweed)
    with (
        FakeWeb() as web,
        started(described, pythons, tmp_path, stores, web) as cluster,
        prometheus(tmp_path, cluster) as ask,
    ):
        use(cluster.graph, web)
        until(lambda: len(ask("aspectkg_ready == 1") or ()) == len(ROLES))
        panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
        for target in (target for panel in panels for target in panel.get("targets", ())):
            until(lambda target=target: ask(target["expr"]), seconds=20)


def test_each_image_imports_all_of_its_code_and_the_slim_one_has_no_torch(pythons):
    walk = """
import importlib, importlib.util, pkgutil, sys
for name in sys.argv[1:]:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        if not module.name.endswith(("__main__", ".env")):
            importlib.import_module(module.name)
print(bool(importlib.util.find_spec("torch")))
"""
    services = [f"aspectkg_{n}" for n in ("cli", "crawler", "eal", "enrichment", "gateway", "kg")]
    services += ["aspectkg_pipeline", "aspectkg_retrieval"]
    assert output(pythons["slim"], "-c", walk, *services) == "False\n"
    assert image_extras()["cuda"] == image_extras()["cpu"]
    assert output(pythons["cuda"], "-c", walk, "aspectkg_embedding") == "True\n"


def test_compose_publishes_only_the_gateway_and_grafana_on_loopback():
    services = compose("gpu")[0]["services"]
    published = {(n, p["host_ip"]) for n, s in services.items() for p in s.get("ports", ())}
    assert published == {("gateway", "127.0.0.1"), ("grafana", "127.0.0.1")}
    assert all("healthcheck" in service for service in services.values())
    assert "embedding" not in services
    assert services["embedding-gpu"]["networks"]["default"]["aliases"] == ["embedding"]
