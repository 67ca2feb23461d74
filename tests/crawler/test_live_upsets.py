"""Harvests that meet a wiki's errors, edits, deletions and changes of licence."""

import pytest

from tests.crawler.test_live_harvest import Store
from tests.fake_web import FakeWeb, sample
from tests.fake_web.messages import ApiError, Reply
from tests.fake_web.world import Page

ORIGINAL, COPY = "Tabby cat.jpg", "Tabby small copy.jpg"


@pytest.fixture
def web():
    with FakeWeb(calls_per_minute=30_000, members=20) as fake:
        yield fake
        assert fake.violations == []


@pytest.fixture
def store(web, tmp_path):
    return Store(web, tmp_path / "store", fetch_attempts=1)


def clean_articles(web, tmp_path, title, **request):
    clean = Store(web, tmp_path / "clean")
    clean.build(title, **request)
    return clean.articles


def share_bytes(store):
    files = store.files("Cat")
    return files[ORIGINAL].image_id == files[COPY].image_id


@pytest.mark.parametrize("name", [ORIGINAL, COPY])
@pytest.mark.parametrize("change", [{"LicenseShortName": "Fair use"}, {"Artist": "Copier"}])
def test_copies_share_bytes_only_while_they_share_rights(web, store, tmp_path, name, change):
    store.build("Cat", allow_non_free=True)
    assert share_bytes(store)
    web.world.files[name].metadata = sample.FREE | change
    store.build("Cat", allow_non_free=True)
    assert not share_bytes(store)
    assert store.articles == clean_articles(web, tmp_path, "Cat", allow_non_free=True)
    web.world.files[name].metadata = sample.FREE
    store.build("Cat", allow_non_free=True)
    assert share_bytes(store)


@pytest.mark.parametrize("host", ["media", "commons"])
def test_a_failure_does_not_leave_a_copy_with_non_free_bytes(web, store, host):
    store.build("Cat")
    original = store.files("Cat")[ORIGINAL].image_id
    web.relicense(ORIGINAL, "Fair use", non_free=True)
    with web.broken(lambda request: request.host == host):
        assert any(problem.retry for problem in store.build("Cat"))
    assert original not in {p.image_id for p in store.files("Cat").values()}
    store.build("Cat")
    assert store.files("Cat")[COPY].image_id != original


def test_a_page_that_cannot_be_fetched_is_a_failed_source(web, store):
    with web.broken(lambda request: request.service == "rest"):
        (problem,) = store.build("Cat")
    assert (problem.kind, problem.reason, problem.retry.entity) == ("source", "failed", "Cat")


def test_a_file_with_no_thumbnail_costs_only_itself(web, store, tmp_path):
    (whole,) = clean_articles(web, tmp_path, "Cat").values()
    files = {placement.file for placement in whole.placements()}
    bad = {"Eye diagram.svg", "Night eyes.jpg"}
    assert bad < files
    web.world.unscalable |= bad
    problems = [(p.item, p.reason, p.retry) for p in store.build("Cat") if p.reason != "withheld"]
    assert problems == [("Cat: Eye diagram.svg", "unsupported", None)]
    assert set(store.files("Cat")) == files - bad


def test_searched_pictures_outlast_an_edit_while_searches_fail(web, store, tmp_path):
    def searched():
        sections = store.articles["en.wikipedia.org", "Cat"].sections
        return [{p.file for p in s.images if p.origin == "search"} for s in sections]

    store.build("Cat")
    before = searched()
    assert all(before[1:])
    page = web.world.pages["en", "Cat"]
    page.html = page.html.replace(">Behaviour<", ">Habits<").replace("striped fur", "soft paws")
    web.edit("Cat")
    for _ in range(2):
        with web.broken(lambda request: request.host == "commons"):
            assert any(problem.retry for problem in store.build("Cat"))
        assert searched() == before
    web.delete_file("Sleeping basket.jpg")
    with web.broken(lambda request: "gsrsearch" in request.params):
        store.build("Cat")
    assert searched() == [files - {"Sleeping basket.jpg"} for files in before] != before
    store.build("Cat")
    assert store.articles == clean_articles(web, tmp_path, "Cat")


def test_a_title_with_no_views_ranks_last(web, store):
    web.world.uncounted.add("Rocket")
    assert store.build(types=[web.type], top=3, engines=[]) == []
    assert [title for _, title in store.articles] == ["Cat", "Coffee", "AC/DC converter"]


def test_with_no_views_at_all_sitelinks_decide_but_an_outage_is_retried(web, store):
    def asks_views(request):
        return request.params.get("prop") == "pageviews"

    web.world.items["Q39715"]["sitelinks"] = 99
    for outage in (Reply(status=500), ApiError("pvi-invalidresponse", "No answer.").reply()):
        with web.broken(asks_views, outage):
            (problem,) = store.build(types=[web.type], top=1, engines=[])
        assert problem.retry.types == [web.type.name]
    with web.broken(asks_views, ApiError("pvi-cached-error-title", "Unnamed.").reply()):
        assert store.build(types=[web.type], top=1, engines=[]) == []
    assert [title for _, title in store.articles] == ["Lighthouse"]


def test_names_as_people_paste_them(web, store):
    html = sample.document("猫", "zh", sample.body(web.world, [(0, "", "<b>猫</b>。", [])]))
    web.world.add_page(Page("猫", "Q146", html, "zh"))
    web.world.other_script["zh", "貓"] = "猫"
    names = ["https://zh.wikipedia.org/zh-tw/貓", "en.wikipedia.org/wiki/Rocket", "q8486"]
    (problem,) = store.build(*names, "q12", engines=[])
    assert "has no page 'q12'" in problem.message
    assert [title for _, title in store.articles] == ["猫", "Rocket", "Coffee"]


@pytest.mark.parametrize("redirect", [{}, {("en", "Coffee"): "Rocket"}])
def test_the_pictures_of_a_deleted_or_merged_page_are_still_checked(web, store, redirect):
    store.build("Coffee")
    (before,), files = store.articles.values(), set(store.files("Coffee"))
    web.delete_page("Coffee")
    web.world.redirects |= redirect
    web.relicense("Coffee cup.jpg", "Fair use", non_free=True)
    web.delete_file("Harbour sacks.jpg")
    (problem,) = [problem for problem in store.build("Coffee") if problem.kind == "source"]
    assert (problem.reason, "Rocket" in problem.message) == ("missing", bool(redirect))
    (after,) = store.articles.values()
    assert set(store.files("Coffee")) ^ files == {"Coffee cup.jpg", "Harbour sacks.jpg"}
    pictures = {"ledger": True, "sections": {"__all__": {"images"}}}
    assert after.model_dump(exclude=pictures) == before.model_dump(exclude=pictures)
