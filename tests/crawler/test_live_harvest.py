"""The crawler alone against the local stand-in, with a dictionary for a graph."""

import io
import threading
from itertools import permutations

import pytest
from PIL import Image, ImageEnhance

from aspectkg.articles import Placement
from aspectkg.blobs import BlobStore
from aspectkg.harvesting import EntityType, WebRequest
from aspectkg.names import image_id
from aspectkg.settings import Settings
from aspectkg_crawler.live.duplicates import merge
from aspectkg_crawler.service import CrawlerService
from tests.fake_web import FakeWeb, action, rest
from tests.fake_web.messages import HTML, Reply, as_json, not_found
from tests.fake_web.pictures import photograph, resized
from tests.fake_web.server import Host

EVERYWHERE = {"engines": ["commons", "openverse", "searxng"], "allow_unknown_licence": True}


class Store:
    def __init__(self, web, folder, **settings):
        self.articles = {}
        self.blobs = BlobStore.in_folder(folder)
        self.crawler = CrawlerService(self.blobs, web.settings(**settings), self)

    def stored_article(self, site, title):
        return self.articles.get((site, title))

    def downloads(self, keys):
        placed = [p for article in list(self.articles.values()) for p in article.placements()]
        return {p.download: p.image_id for p in placed if p.download in keys}

    def blocked(self, files):
        return []

    def build(self, *entities, **request):
        problems = []
        for step in self.crawler.harvest(WebRequest(entities=list(entities), **request)):
            problems += step.problems
            if step.article:
                self.articles[step.article.site, step.article.title] = step.article
        return problems

    def files(self, title):
        return {p.file: p for p in self.articles["en.wikipedia.org", title].placements()}


@pytest.fixture
def web():
    with FakeWeb(calls_per_minute=30_000, members=100) as fake:
        yield fake
        assert fake.violations == []


@pytest.fixture
def store(web, tmp_path):
    return Store(web, tmp_path)


def test_many_names_for_one_page_are_one_harvest(web, store):
    problems = store.build(
        "house_cat",
        "Q146",
        "https://www.wikidata.org/wiki/Q146",
        "https://en.m.wikipedia.org/wiki/Cat#Anatomy",
        "https://en.wikipedia.org/w/index.php?title=Felis+catus&action=history",
        engines=[],
    )
    (cat,) = store.articles.values()
    assert (problems, web.count("rest")) == ([], 1)
    assert (cat.entity_id, cat.redirects) == ("Q146", ["Felis catus", "House cat"])


def test_bad_sources_cost_the_others_nothing(store):
    bad = ["Cat|Rocket", "Q99999999", "Mercury", "#", "http://[", "File:Paw print.png"]
    types = [EntityType(name="Odd", statements={"P31": ["Q5 } ?a ?b ?c {"]})]
    problems = store.build(*bad, "Q8486", types=types, engines=[])
    assert [(p.kind, p.item, p.retry) for p in problems] == [
        ("source", item, None) for item in ["Odd", *bad]
    ]
    assert list(store.articles) == [("en.wikipedia.org", "Coffee")]


def test_an_unchanged_refresh_only_checks(web, store):
    store.build(*web.titles, known_types={"Cat": ["Pet"]}, **EVERYWHERE)
    before, start = dict(store.articles), len(web.requests)
    store.build(*web.titles, **EVERYWHERE)
    assert store.articles == before
    assert "Pet" in before["en.wikipedia.org", "Cat"].types
    assert {request.service for request in web.requests[start:]} == {"action"}
    assert not any("gsrsearch" in request.params for request in web.requests[start:])


def test_a_withheld_picture_is_taken_once_it_is_free(web, store):
    assert [problem.reason for problem in store.build("Café & Crème")] == ["withheld"]
    web.relicense("Film poster.jpg", "CC0")
    assert store.build("Café & Crème") == []
    assert store.files("Café & Crème")["Film poster.jpg"].licence == "CC0"


def test_a_merged_copy_does_not_keep_a_deleted_files_bytes(web, store):
    store.build("Cat")
    original = store.files("Cat")["Tabby cat.jpg"].image_id
    assert store.files("Cat")["Tabby small copy.jpg"].image_id == original
    assert set(store.blobs.image_ids()) == {p.image_id for p in store.files("Cat").values()}
    web.delete_file("Tabby cat.jpg")
    store.build("Cat")
    assert original not in {p.image_id for p in store.files("Cat").values()}
    assert store.blobs.get_image(store.files("Cat")["Tabby small copy.jpg"].image_id)


@pytest.mark.parametrize("seed", range(2))
def test_retrying_ends_in_the_clean_articles(web, tmp_path, seed):
    clean = Store(web, tmp_path / "clean")
    clean.build(types=[web.type], top=3, **EVERYWHERE)
    web.fail(0.2, seed)
    faulty = Store(web, tmp_path / "faulty", fetch_attempts=1, download_timeout=0.3)
    entities, types, rounds = {}, [web.type], 0
    while entities or types:
        rounds += 1
        assert rounds < 100
        problems = faulty.build(*entities, known_types=entities, types=types, top=3, **EVERYWHERE)
        retries = [problem.retry for problem in problems if problem.reason == "failed"]
        entities = {retry.entity: retry.types for retry in retries if retry.entity}
        types = [web.type for retry in retries if not retry.entity]
    assert rounds > 1
    assert faulty.articles == clean.articles


def test_closing_stops_every_thread(tmp_path):
    with FakeWeb(calls_per_minute=6) as web:
        steps = Store(web, tmp_path).crawler.harvest(WebRequest(entities=web.titles))
        assert next(steps).article is None
        assert any(thread.name.startswith("harvest-") for thread in threading.enumerate())
        steps.close()
        assert not any(thread.name.startswith("harvest-") for thread in threading.enumerate())


def test_another_wiki_with_no_rest_api(web, tmp_path):
    def answer(request):
        if request.path == "/pages/Cat":
            return Reply(b'<link rel="EditURI" href="/core/api.php?action=rsd">', kind=HTML)
        if request.path != "/core/api.php":
            return not_found()
        if request.params.get("meta") == "siteinfo":
            return as_json({"query": {"general": {"lang": "en", "articlepath": "/pages/$1"}}})
        if request.params["action"] == "parse":
            page = rest.render(web.world, web.world.pages["en", "Cat"])
            body = page[page.index("<section") : page.index("</body>")]
            return as_json({"parse": {"text": f'<div class="mw-parser-output">{body}</div>'}})
        return action.answer(web.world, request, "en")

    wiki = Host("wikis", answer, lambda *_: None)
    try:
        store = Store(web, tmp_path, allowed_hosts=(*web.settings().allowed_hosts, wiki.address))
        assert store.build(f"http://{wiki.address}/pages/Cat", engines=[]) == []
    finally:
        wiki.stop()
    cat = store.articles[wiki.address, "Cat"]
    assert (cat.entity_id, cat.revision, len(cat.image_ids())) == ("", 1000, 3)


def test_copies_merge_in_any_order_but_casts_and_crops_stay():
    def saved(image):
        file = io.BytesIO()
        image.save(file, "PNG")
        return file.getvalue()

    large = photograph("chelsea.png")
    image = Image.open(io.BytesIO(large)).convert("RGB")
    small = resized(large, 250, quality=60)
    cast = saved(ImageEnhance.Color(image).enhance(0.3))
    crop = saved(image.crop((45, 30, image.width, image.height)))
    files = {image_id(data): data for data in (large, small, cast, crop)}
    for own, winner in ((None, large), (small, small)):
        for order in list(permutations(files))[::7]:
            placements = [
                Placement(
                    file=id_,
                    location="",
                    image_id=id_,
                    origin="article" if files[id_] == own else "search",
                )
                for id_ in order
            ]
            merge(placements, files.__getitem__, Settings())
            shown = {files[p.file]: files[p.image_id] for p in placements}
            assert shown == {large: winner, small: winner, cast: cast, crop: crop}
