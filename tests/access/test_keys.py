from concurrent.futures import ThreadPoolExecutor

import pytest

import aspectkg
from aspectkg.errors import ForbiddenError, InvalidInputError, UnauthenticatedError
from aspectkg.jobs import JobRequest
from aspectkg.settings import Settings
from aspectkg_gateway.access import Gate
from aspectkg_gateway.keys import add_key, read_keys, revoke_key
from tests.access.support import bearer, gateway
from tests.support import run, run_json


def status(served, key):
    return served.http.get("/v1/stats", headers=bearer(key)).status_code


def test_commands_rotate_a_key_under_a_running_server(graph, tmp_path):
    file = tmp_path / "keys"
    old = run("keys", "add", "old", "--scope", "write", "--file", file).stdout.strip()
    with gateway(graph, api_keys_file=file) as served:
        new = run_json("keys", "add", "new", ASPECTKG_API_KEYS_FILE=str(file))["key"]
        assert (status(served, old), status(served, new)) == (200, 200)
        run("keys", "revoke", "old", "--file", file)
        assert (status(served, old), status(served, new)) == (401, 200)
    assert run_json("keys", "list", "--file", file) == {"keys": [{"name": "new", "scope": "read"}]}
    assert new not in file.read_text()
    assert "No key" in run("keys", "revoke", "old", "--file", file, status=1).stderr


def test_edits_lose_nothing(keys):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: add_key(keys.file, f"k{n}", "read"), range(8)))
    for name in ("reader", "two words", "a\nb write " + "0" * 64):
        with pytest.raises(InvalidInputError):
            add_key(keys.file, name, "write")
    assert len(read_keys(keys.file)) == 10


def test_a_file_edited_by_hand_keeps_its_good_lines(graph, keys):
    reader, writer = keys.file.read_text().splitlines()
    keys.file.write_text(f"\ufeff{reader}  # the site\r\n\r\n{writer[:-1]}\r\n")
    with gateway(graph, api_keys_file=keys.file) as served:
        assert (status(served, keys.read), status(served, keys.write)) == (200, 401)


def test_a_secret_swapped_as_kubernetes_does_it(graph, tmp_path):
    made = []
    for version in ("1", "2"):
        (tmp_path / version).mkdir()
        made.append(add_key(tmp_path / version / "keys", "app", "read"))
    (tmp_path / "..data").symlink_to("1")
    (tmp_path / "keys").symlink_to("..data/keys")
    with gateway(graph, api_keys_file=tmp_path / "keys") as served:
        assert [status(served, key) for key in made] == [200, 401]
        (tmp_path / "..data_tmp").symlink_to("2")
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")
        assert [status(served, key) for key in made] == [401, 200]


@pytest.mark.parametrize("content", [None, b"", b"\xff\x00junk"])
def test_losing_the_file_closes_the_server_until_it_is_back(graph, keys, content):
    good = keys.file.read_bytes()
    with gateway(graph, api_keys_file=keys.file) as served:
        keys.file.unlink() if content is None else keys.file.write_bytes(content)
        assert served.http.get("/v1/stats").status_code == status(served, keys.read) == 401
        keys.file.write_bytes(good)
        assert status(served, keys.read) == 200


def test_nothing_listens_beyond_loopback_without_a_key(keys, tmp_path):
    refused = run("serve", "--host", "0.0.0.0", "--graph", tmp_path / "new", status=1)
    assert "needs a key" in refused.stderr and not (tmp_path / "new").exists()
    gate = Gate(Settings(api_keys_file=keys.file))
    gate.require_safe("0.0.0.0")
    for name in ("reader", "writer"):
        revoke_key(keys.file, name)
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(InvalidInputError):
            gate.require_safe(host)
    with pytest.raises(InvalidInputError, match="key file"):
        Gate(Settings(api_keys_file=tmp_path / "mistyped"))


def test_each_route_needs_its_scope_and_so_does_a_new_one(graph, keys):
    def extend(app):
        app.put("/v1/later", name="later")(lambda: {})

    with gateway(graph, extend=extend, api_keys_file=keys.file) as served:
        http, need_write = served.http, set()
        paths = http.get("/openapi.json").json()["paths"]
        assert paths["/v1/stats"]["get"]["security"] == [{"key": []}]
        for path in paths.keys() - {"/healthz", "/readyz"}:
            for method, operation in paths[path].items():
                bare = http.request(method, path)
                assert (bare.status_code, bare.headers["www-authenticate"]) == (401, "Bearer")
                if http.request(method, path, headers=bearer(keys.read)).status_code == 403:
                    need_write.add(operation["operationId"])
                allowed = http.request(method, path, headers=bearer(keys.write))
                assert allowed.status_code in (200, 404, 422)
        changes = {"submit", "retry", "cancel", "upload", "review", "remove", "remove_image"}
        changes |= {"move", "review_attribute", "fetch_properties"}
        assert need_write == changes | {"estimate", "later"}
        assert [http.get(p).status_code for p in ("/healthz", "/readyz", "/docs")] == [200] * 3
        assert http.get("/metrics").status_code == 401
        named = bearer(keys.read) | {"Host": "graph.test", "Origin": "https://app.test"}
        assert http.get("/metrics", headers=named).status_code == 200


def test_the_client_sends_its_key(graph, keys, monkeypatch):
    with gateway(graph, api_keys_file=keys.file) as served:
        with aspectkg.open_graph(served.url) as remote, pytest.raises(UnauthenticatedError):
            remote.stats()
        with pytest.raises(InvalidInputError) as refusal:
            aspectkg.open_graph(served.url, api_key="private\npart")
        assert "private" not in str(refusal.value)
        monkeypatch.setenv("ASPECTKG_API_KEY", keys.read + "\n")
        assert run_json("entities", "--url", served.url)["entities"] == []
        with aspectkg.open_graph(served.url) as remote, pytest.raises(ForbiddenError, match="read"):
            remote.check()
        with aspectkg.open_graph(served.url, api_key=keys.write) as remote:
            assert remote.check().ok


@pytest.mark.parametrize("files", [{"sources": ["a.jsonl"]}, {"word_vectors": "a.bin"}])
def test_only_the_local_token_names_files_on_the_server(keys, files):
    request = JobRequest(kind="evaluate", **files)
    keyed = Gate(Settings(api_keys_file=keys.file), "token")
    with keyed.admit("Bearer token", writes=True) as caller:
        caller.require_may_submit(request)
    tokenless = Gate(Settings())
    for gate, shown in ((keyed, f"Bearer {keys.write}"), (tokenless, "Bearer "), (tokenless, "")):
        with gate.admit(shown, writes=True) as caller:
            caller.require_may_submit(request.model_copy(update={"upload": "an upload"}))
            with pytest.raises(ForbiddenError):
                caller.require_may_submit(request)


def test_a_writer_may_name_files_only_in_the_sources_folder(tmp_path):
    caller = Gate(Settings(sources_folder=tmp_path / "in")).identify("")
    caller.require_may_submit(JobRequest(kind="build", sources=[f"{tmp_path}/in/dump.ndjson"]))
    for outside in (f"{tmp_path}/in/../secret", f"{tmp_path}/inner", "in/dump.ndjson"):
        with pytest.raises(ForbiddenError):
            caller.require_may_submit(JobRequest(kind="build", sources=[outside]))
