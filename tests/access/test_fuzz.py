"""Schemathesis against a real server, whose only web is the local stand-in.

With FUZZ_CLUSTER=1 the server is a cluster's gateway.
"""

import json
import os
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import aspectkg
from aspectkg.settings import Settings
from aspectkg_gateway.access import Gate
from aspectkg_gateway.http.server import create_app
from aspectkg_gateway.keys import add_key
from tests.access.support import bearer
from tests.cluster.support import running
from tests.fake_web import FakeWeb
from tests.support import run, serving

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 15))

# Should `pinned` miss a field, the server still can't look up or reach another host.
FENCE = """
import sys

def fence(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event == "socket.connect":
        host = arguments[1][0]
    else:
        return
    if host != "127.0.0.1":
        with open(__file__ + ".refused", "a") as file:
            print(ascii(host), file=file)
        raise OSError("Only the stand-in may be reached.")

sys.addaudithook(fence)
"""

_APP = create_app(None, Settings(), Gate(Settings()), None, None)
OPERATIONS = [
    (path, method) for path, methods in _APP.openapi()["paths"].items() for method in methods
]


def pinned(value, title, field=""):
    """With a title of the stand-in's wherever text could be taken for an address or a path."""
    if isinstance(value, dict):
        return {name: pinned(item, title, name) for name, item in value.items()}
    if isinstance(value, list):
        return [pinned(item, title, field) for item in value]
    if isinstance(value, str):
        return {"site": "", "word_vectors": "", "entities": title, "sources": title}.get(
            field, value
        )
    return value


def with_real_names(values, names):
    """Random names are never found, so they alone would stop each route at its first line."""
    if isinstance(values, list):
        return [with_real_names(item, names) for item in values]
    if isinstance(values, dict):
        return {name: names.get(name) or with_real_names(v, names) for name, v in values.items()}
    return values


@contextmanager
def serve(request, folder, environment, tiny):
    if not os.environ.get("FUZZ_CLUSTER"):
        with serving(folder, **environment) as server:
            yield server
        return
    stores = map(request.getfixturevalue, ("redis", "postgres", "seaweed"))
    with running(
        folder.with_name("cluster"), *stores, environment, image_model=tiny.image_model
    ) as c:
        run("restore", folder, "--cluster", **c.environment)
        yield c


@pytest.fixture(scope="module")
def target(request, tmp_path_factory, tiny, sample):
    root = tmp_path_factory.mktemp("fuzz")
    with aspectkg.open_graph(root / "graph", create=True, settings=tiny) as graph:
        job = graph.build(sample)
        graph.index()
        names = {"entity": "Garden", "aspect": "Lawns", "job_id": job.id}
        names["image_id"] = graph.images("Garden", "Lawns").images[0].id
        doomed = {"entity": "Cat", "image_id": graph.images("Coffee").images[0].id}
    (root / "sitecustomize.py").write_text(FENCE)
    key = add_key(root / "keys", "fuzzer", "write")
    with FakeWeb() as web, requests.Session() as session:
        environment = web.environment(api_keys_file=root / "keys", requests_per_second=1e6) | {
            "PYTHONPATH": os.pathsep.join([str(root), os.environ.get("PYTHONPATH", "")]),
            "HF_HUB_OFFLINE": "1",
            "no_proxy": "*",
        }
        session.trust_env = False
        with serve(request, root / "graph", environment, tiny) as server:
            description = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()
            # Or it would spend half of its requests on wrong keys.
            for path, method in OPERATIONS:
                description["paths"][path][method].pop("security", None)
            yield SimpleNamespace(
                schema=schemathesis.openapi.from_dict(description),
                options={"base_url": server.url, "session": session, "headers": bearer(key)},
                title=web.titles[0],
                names=names,
                doomed=doomed,
            )
    refused = root / "sitecustomize.py.refused"
    assert not refused.exists(), refused.read_text()


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_no_request_gets_a_server_error(target, path, method):
    operation = target.schema[path][method]
    names = target.doomed if method == "delete" else target.names
    cases = st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode])

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans())
    def fuzz(case, real):
        case.body = pinned(case.body, target.title)
        if real:
            case.body = with_real_names(case.body, names)
            case.query = with_real_names(case.query, names)
            case.path_parameters = with_real_names(case.path_parameters, names)
        response = case.call(**target.options)
        assert response.status_code < 500, response.text
        assert response.status_code not in (401, 429), "The request never reached its route."

    fuzz()


def spoiled(value):
    """Each copy has one value that JSON allows and generators seldom make."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from (value | {name: bad} for bad in spoiled(item))
        yield value | {"\ud800": next(iter(value.values()))}
    elif isinstance(value, list):
        yield from ([bad] for bad in spoiled(value[0]))
    elif isinstance(value, str):
        yield from (value + "\ud800", value + "\0")
    else:
        yield from (10**30, -(10**30), float("nan"))


def test_odd_values_get_no_server_error(target):
    place = {"entity": "Garden", "aspect": "Lawns"}
    note = {"text": "A garden has a lawn.", "images": 1}
    link = note | {"entity": "Garden", "mention": "garden", "mention_start": 2, "limit": 1}
    web = {"entities": [target.title], "types": [{"name": "a", "statements": {"P31": ["Q1"]}}]}
    web |= {"known_types": {target.title: ["a"]}, "contact": "a@example.org", "top": 1}
    web |= {"queries_per_aspect": 1}
    mention = {"entity_name": "Garden", "mention": "garden", "start": 2, "end": 8}
    marked = {"content": note["text"], "entities": [mention]}
    bodies = {
        "search": place | {"text": "grass", "types": ["place"], "licences": ["cc0"], "limit": 1},
        "search?": {"text": "grass", "aspect": "Lawns", "offset": 1},
        "link": link,
        "link/batch": {"requests": [link]},
        "annotate": note,
        "annotate/batch": {"requests": [note]},
        "rank": {
            "requests": [
                {
                    "id": "1",
                    "context": {"target_entity": "Garden", "sentence": marked},
                    "candidate_aspects": [
                        {"aspect_id": "a", "aspect_name": "Lawns", "aspect_content": marked}
                    ],
                }
            ]
        },
        "embed": {"images": ["AAAA"]},
        "review": place | {"image_id": target.names["image_id"], "verdict": "accepted"},
        "estimate": web,
        "jobs": {"kind": "build", "web": web, "limit": 1},
    }
    url, session, headers = target.options.values()
    failures = []
    for path, body in bodies.items():
        for content in (*map(json.dumps, (body, *spoiled(body))), "[" * 100_000):
            answer = session.post(
                f"{url}/v1/{path}", content, headers=headers | {"Content-Type": "application/json"}
            )
            if answer.status_code >= 500:
                failures.append(f"{path} {content}")
    assert not failures, "\n".join(failures)
    assert session.get(f"{url}/v1/jobs", headers=headers).status_code == 200
