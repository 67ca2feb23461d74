import httpx
import pytest

from tests.graph.support import write_records
from tests.support import run, serving


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
        yield client


def test_health_and_description(http):
    assert http.get("/healthz").status_code == http.get("/readyz").status_code == 200
    assert {"/v1/search", "/v1/entities"} <= http.get("/openapi.json").json()["paths"].keys()


def test_search_by_url(http):
    page = http.get("/v1/search", params={"text": "a path", "types": ["place"], "limit": 2}).json()
    assert [image["links"][0]["entity_name"] for image in page["images"]] == ["Garden"] * 2


@pytest.mark.parametrize(
    ("request_line", "options", "status", "code"),
    [
        ("GET /v1/aspects?entity=Mars", {}, 404, "not_found"),
        ("GET /v1/nothing", {}, 404, "not_found"),
        ("PUT /v1/entities", {}, 405, "invalid_input"),
        ("GET /v1/entities?limit=many", {}, 422, "invalid_input"),
        ("GET /v1/search?text=a&license=cc0", {}, 422, "invalid_input"),
        ("POST /v1/search", {"content": b"{"}, 422, "invalid_input"),
        ("POST /v1/search", {"json": {"text": "a" * 100_001}}, 413, "too_large"),
        ("POST /v1/search/image", {"content": b"junk"}, 422, "unreadable_image"),
        ("POST /v1/jobs", {"json": {"kind": "build", "sources": ["x.html"]}}, 403, "forbidden"),
        ("GET /v1/entities", {"headers": {"Host": "example.org"}}, 403, "forbidden"),
        ("GET /v1/entities", {"headers": {"Origin": "https://example.org"}}, 403, "forbidden"),
    ],
)
def test_errors_have_one_shape(http, request_line, options, status, code):
    response = http.request(*request_line.split(), **options)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert response.json()["error"].keys() == {"code", "message", "candidates"}


def test_svg_is_inert_bodies_are_capped_and_a_stop_is_clean(tmp_path, tiny):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>1</script></svg>'
    records = write_records(tmp_path / "r/a.jsonl", {"name": "Sign", "images": ["a.svg"]})
    (tmp_path / "r/a.svg").write_text(svg)
    settings = {"ASPECTKG_IMAGE_MODEL": tiny.image_model, "ASPECTKG_MAX_REQUEST_BYTES": "1000"}
    with (
        serving(tmp_path / "graph", **settings) as server,
        httpx.Client(base_url=f"{server.url}/v1", trust_env=False) as http,
    ):
        run("build", records, "--graph", server.folder)
        (image,) = http.get("/images", params={"entity": "sign"}).json()["images"]
        response = http.get(f"/images/{image['id']}/content")
        assert (response.text, response.headers["content-type"]) == (svg, "image/svg+xml")
        assert "sandbox" in response.headers["content-security-policy"]
        for body in (b"x" * 1001, iter([b"x" * 600] * 2)):
            assert http.post("/search/image", content=body).json()["error"]["code"] == "too_large"
    assert server.process.returncode == 0
    assert not (server.folder / "owner.json").exists()


def test_json_sent_as_a_form_is_told_of_its_content_type(http):
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # What `curl -d` sends.
    response = http.post("/v1/search", content='{"text": "a path"}', headers=form)
    assert "Content-Type: application/json" in response.json()["error"]["message"]
