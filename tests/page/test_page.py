"""Each view in Chromium, on a real graph, and the API that was added for them."""

import json
from base64 import b64encode
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect

import aspectkg
from aspectkg.errors import InvalidInputError
from tests.page.support import HOSTILE, SVG

PHONE = {"viewport": {"width": 375, "height": 740}, "color_scheme": "dark"}
# Each rocket is one code point, and two units of a JavaScript string.
TEXT = (
    "🚀🚀 Spaceflight is hard: the crew practised in a pool for months. 🚀 Coffee is an espresso."
)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def expect_picture(within):
    expect(within.locator(".picture img").first).to_have_js_property("complete", True)
    assert within.locator(".picture img").first.evaluate("image => image.naturalWidth") > 0


def test_illustrating_a_text(visit):
    page = visit("", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_label("Your text").fill(TEXT)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".mention")).to_have_text(["Spaceflight", "Coffee"])
    assert page.locator("p.copy").text_content() == TEXT
    expect(page.locator("h2")).to_have_text("Spaceflight › Astronauts")
    expect(page.locator("blockquote")).to_contain_text("Crews train")
    expect_picture(page)
    button(page, "Copy credit").first.click()
    expect(page.locator("#toast")).to_have_text("Credit copied")
    assert page.evaluate("navigator.clipboard.readText()").startswith("NASA, Public domain, via")

    button(page, "Coffee").press("Enter")
    page.reload()
    expect(page.locator("h2")).to_contain_text("Coffee")
    page.get_by_role("link", name="Edit the text").click()
    page.locator("textarea").fill("Nothing that it knows.")
    button(page, "Find pictures").click()
    page.get_by_role("link", name="Edit the text").click()
    button(page, "Try an example").click()
    expect(page.locator(".mention").first).to_be_visible()


def test_browsing_an_entity(visit):
    page = visit("entities")
    page.get_by_label("Type").select_option("activity")
    expect(page.locator(".name")).to_have_text(["Photography", "Spaceflight"])
    page.get_by_role("link", name="Photography").click()
    expect(page.locator(".caption")).to_have_count(4)
    medicine = page.get_by_role("navigation", name="Aspects").get_by_role("link", name="Medicine")
    medicine.press("Enter")
    expect(page.locator(".caption")).to_have_count(2)
    expect(medicine).to_be_focused()
    page.get_by_label("Licence").select_option("CC0")
    expect(page.locator(".caption")).to_have_text(["The retina of a healthy left eye"])
    page.get_by_label("Licence").select_option("Public domain")
    expect(page.get_by_text("No picture passes these filters")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Licence")).to_have_value("CC0")


def test_searching_by_text_objects_and_a_dropped_picture(visit, site, sample):
    page = visit("search?q=a+tabby+cat", expects=[404, 422])
    captions = page.locator(".caption")
    expect(captions.first).to_have_text("The face of a tabby cat")
    page.get_by_label("Type").select_option("place")
    expect(captions).to_have_count(3)

    data = b64encode((sample.parent / "clock_motion.png").read_bytes()).decode()
    transfer = page.evaluate_handle(
        """data => { const transfer = new DataTransfer();
        const bytes = Uint8Array.from(atob(data), c => c.charCodeAt());
        transfer.items.add(new File([bytes], "mine.png"));
        return transfer }""",
        data,
    )
    page.get_by_label("Type").select_option("")
    expect(captions.first).to_have_text("The face of a tabby cat")
    page.dispatch_event(".finder", "drop", {"dataTransfer": transfer})
    expect(captions.first).to_contain_text("A wall clock")
    page.reload()
    expect(page.get_by_text("Choose the picture again")).to_be_visible()

    page.goto(f"{site.url}/#/search?objects=a+person")
    expect(page.locator(".caption")).to_have_text(["Eileen Collins, a Space Shuttle pilot"])
    page.get_by_label("Objects").fill("a persn")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("person")


def test_an_image_with_its_objects_and_neighbours(visit, site):
    page = visit(f"image?id={site.images['astronaut']}")
    expect_picture(page.locator(".framed"))
    frame = page.locator(".framed").bounding_box()
    box = page.locator(".box", has_text="airplane").bounding_box()
    drawn = [box["x"] - frame["x"], box["y"] - frame["y"], box["width"], box["height"]]
    assert [512 * n / frame["width"] for n in drawn] == pytest.approx([355, 0, 115, 290], abs=1)
    page.get_by_label("Show objects").uncheck()
    expect(page.locator(".box").first).to_be_hidden()
    expect(page.locator(".places")).to_contain_text("Placed by the article's editors")
    similar = site.graph.similar(site.images["astronaut"], limit=8).images
    expect(page.locator(".caption")).to_have_text(
        [i.caption or "Untitled picture" for i in similar]
    )
    page.locator(".neighbours").get_by_role("link", name="Astronauts").click()
    expect(page.locator("h2")).to_have_text("Astronauts")


def test_hostile_text_stays_text(visit, site):
    page = visit("entities")
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    page.locator(".tree").get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h2")).to_have_text(HOSTILE)
    assert page.locator("[href^=javascript], [onerror]").count() == 0
    page.locator(".card a").click()
    expect(page.locator(".facts")).to_contain_text("javascript:alert(1)")
    expect_picture(page.locator(".framed"))
    assert page.locator("[href^=javascript], [onerror]").count() == 0
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_bytes() == SVG


def test_doubts_and_facets_over_http_and_grpc(site):
    names = {image_id: name for name, image_id in site.images.items()}
    for url in (site.url, site.grpc_url):
        with aspectkg.open_graph(url, api_key=site.keys["read"]) as graph:
            doubts = graph.doubts().doubts
            assert {names[d.image_id]: (d.action, d.target) for d in doubts} == {
                "low": (None, []),
                "hidden": ("hide", []),
                "moved": ("move", ["Science"]),
            }
            page = graph.doubts(limit=1, offset=1)
            assert (page.doubts, page.next_offset) == (doubts[1:2], 2)
            assert [d.entity_name for d in graph.doubts("cat").doubts] == ["Cat"]
            assert all(d.action for d in graph.doubts(below=0).doubts)
            with pytest.raises(InvalidInputError, match="below"):
                graph.doubts(below=2)
            facets = graph.facets()
            assert facets.types["activity"] == 2 and facets.licences["Public domain"] == 4


def test_reviewing_links_by_keyboard_with_undo(visit, site):
    def places(name):
        links = site.graph.image(site.images[name]).links
        return [(link.path, link.status) for link in links]

    def press(key, answer):
        page.keyboard.press(key)
        expect(page.locator(".actions [role=status]")).to_have_text(answer)

    before = site.graph.doubts()
    page = visit("review")
    expect(page.locator("h2")).to_have_text("Does it belong in Cat › Diet?")
    expect_picture(page)
    page.keyboard.press("m")
    expect(page.get_by_role("dialog")).to_be_visible()
    press("Enter", "Moved to Senses: Noise")
    assert places("low") == [(["Senses"], "accepted")]
    for doubt in before.doubts[1:]:
        expect_picture(page)
        press("a", f"Accepted: {doubt.caption}")
    assert places("hidden") == [(["Launch vehicles"], "accepted")]
    assert places("moved") == [(["Science"], "accepted")]
    expect(page.get_by_text("No doubtful links")).to_be_visible()
    assert site.graph.doubts().doubts == []
    for doubt in reversed(before.doubts):
        press("u", f"Undone: {doubt.caption}")
    assert site.graph.doubts() == before

    page.keyboard.press("j")
    expect(page.get_by_text("2 of 3")).to_be_visible()
    expect_picture(page)
    press("r", f"Rejected: {before.doubts[1].caption}")
    assert site.graph.doubts().doubts == before.doubts[::2]
    press("u", f"Undone: {before.doubts[1].caption}")
    assert site.graph.doubts() == before


def test_undoing_a_move_restores_the_rejection_that_it_replaced(visit, site):
    low = site.images["low"]
    site.graph.review("Cat", low, "rejected", "Senses")
    before = site.graph.doubts("Cat")
    assert before.doubts[0].rejected_in == [site.graph.aspect("Cat", "Senses").id]
    page = visit("review?entity=Cat", expects=[404, 502])
    said = page.locator(".actions [role=status]")
    button(page, "Move").click()
    button(page, "Move here").click()
    expect(said).to_have_text("Moved to Senses: Noise")

    def fail_the_second(route):
        route.fulfill(status=502) if route.request.post_data_json["verdict"] else route.continue_()

    page.route("**/v1/review", fail_the_second, times=2)
    button(page, "Undo").click()
    expect(page.get_by_role("alert")).to_contain_text("502")
    button(page, "Undo").click()
    expect(said).to_have_text("Undone: Noise")
    assert site.graph.doubts("Cat") == before
    site.graph.review("Cat", low, None, "Senses")


def test_reviewing_attributes(visit, site):
    def statuses():
        return [site.graph.attributes(f"museum:{n}").attributes[0].status for n in (2, 3)]

    page = visit("review?kind=attributes")
    said = page.locator(".actions [role=status]")
    for _ in range(2):
        expect(page.locator("h2")).to_contain_text("Is the technique of")
        accepts = "Panel" in page.locator("h2").text_content()
        page.keyboard.press("a" if accepts else "r")
        expect(said).to_have_text("Accepted: Panel" if accepts else "Rejected: =Cover")
    assert statuses() == ["accepted", "rejected"]
    for left in (1, 2):
        button(page, "Undo").click()
        expect(page.get_by_text(f"1 of {left}")).to_be_visible()
    assert statuses() == ["predicted", "predicted"]


def test_it_asks_for_a_key_and_respects_a_read_only_one(visit, site):
    page = visit("review", key=None, expects=[401])
    for key in ("wrong", site.keys["read"]):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        if key == "wrong":
            expect(page.get_by_role("alert")).to_contain_text("unknown or was revoked")
    expect(page.locator(".notice")).to_contain_text("may only read")
    expect_picture(page)
    expect(button(page, "Accept")).to_be_disabled()
    page.keyboard.press("a")
    page.get_by_role("link", name="Build").click()
    expect(button(page, "Add entities")).to_be_disabled()
    page.reload()
    button(page, "Key: read (read only)").click()
    button(page, "Forget my key").click()
    expect(page.locator("h1")).to_have_text("A key is needed")


def test_it_waits_when_the_server_is_busy_and_recovers_from_errors(visit, site):
    page = visit("nowhere", expects=[404, 429, 502])
    expect(page.locator("h1")).to_have_text("No such page")
    page.goto(f"{site.url}/#/entity?id=Gardn")
    expect(page.get_by_role("alert")).to_contain_text("Garden")

    page.route("**/facets", lambda r: r.fulfill(status=502, body="Bad gateway"), times=1)
    busy = {"status": 429, "headers": {"Retry-After": "1"}}
    page.route("**/v1/images?*", lambda route: route.fulfill(**busy), times=1)
    page.goto(f"{site.url}/#/entity?id=Garden")
    button(page, "Try again").click()
    expect(page.locator("#toast")).to_contain_text("busy")
    expect(page.locator(".caption")).to_have_count(3)


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desktop-light", "phone-dark"])
def test_every_view_is_accessible_and_fits(audit, visit, site, options):
    views = {
        "illustrate": "textarea",
        f"illustrate?{urlencode({'text': TEXT})}": ".card img",
        "entities": ".card img",
        "entity?id=Spaceflight": ".card img",
        "search?q=grass": ".card img",
        f"image?id={site.images['astronaut']}": ".neighbours",
        f"image?id={site.images['hostile']}": ".neighbours",
        "review": ".picture img",
        "review?kind=attributes": "blockquote",
        "build": ".job",
    }
    page = visit("nowhere", **options)
    for view, ready in views.items():
        page.evaluate("document.querySelector('main').replaceChildren()")
        page.goto(f"{site.url}/#/{view}")
        expect(page.locator(ready).first).to_be_visible()
        assert audit(page) == [], view
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
    page.locator("#key").click()
    assert audit(page) == []


def test_building_from_files_and_the_web_with_a_retry(visit, site):
    page = visit("build")
    record = json.dumps({"name": "Old Mill", "text": "A water mill."}).encode()
    file = {"name": "my mill.jsonl", "mimeType": "text/plain", "buffer": record}
    page.locator("[type=file]").set_input_files(file)
    newest = page.locator(".job").first
    expect(newest.locator("h3")).to_have_text("my mill.jsonl")
    expect(newest).to_contain_text("1 added")
    assert site.graph.entity("Old Mill").text == "A water mill."

    page.get_by_label("Titles").fill("Lighthouse\n")
    page.get_by_label("Also search").uncheck()
    with site.web.broken(lambda request: request.host == "wikis"):
        button(page, "Add entities").click()
        expect(newest.locator("h3")).to_have_text("Lighthouse")
        expect(button(newest, "Retry")).to_be_visible()
    button(newest, "Retry").click()
    expect(newest.locator(".tag")).to_have_text("done")
    assert site.graph.entity("Lighthouse").id == "Q39715"


def test_the_files_are_open_and_strict_and_nothing_else_is(site):
    with httpx.Client(base_url=site.url, trust_env=False) as http:
        for path in ("/", "/page/views/image.js"):
            policy = http.get(path).raise_for_status().headers["content-security-policy"]
            assert "default-src 'none'" in policy and "unsafe" not in policy
        for path in ("/page/%2e%2e/keys.py", "/page/views", "/page/%00", "/page/" + "a" * 999):
            assert http.get(path).status_code == 404
        assert http.get("/v1/doubts").status_code == 401
        assert "content-security-policy" not in http.get("/docs").raise_for_status().headers
