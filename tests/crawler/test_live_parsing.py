"""Recorded answers of the real services, licences, and queries."""

import json

import pytest

from aspectkg.articles import Article, Section, TextLink
from aspectkg.harvesting import WebRequest
from aspectkg_crawler.live.action import ApiError, Pages, read_answer
from aspectkg_crawler.live.choosing import refusal
from aspectkg_crawler.live.engines import is_explicit, literal, openverse_pictures, searxng_pictures
from aspectkg_crawler.live.files import plain, wiki_picture, withholding
from aspectkg_crawler.live.queries import Query, QueryWriter
from aspectkg_crawler.web import Reply
from benchmarks.data import wikipedia
from tests.support import needs_data

API = "https://commons.wikimedia.org/w/api.php"


def recorded(name):
    return json.loads((wikipedia("api") / name).read_bytes())


def reply(body):
    return Reply(API, 200, {}, json.dumps(body).encode())


def pages(*answers):
    found = Pages()
    for answer in answers:
        found.add(read_answer(reply(answer)))
    return found


def picture(title="File:A.jpg", **metadata):
    stated = {name: {"value": value} for name, value in metadata.items()} or []
    info = {"url": "//upload.wikimedia.org/A.jpg", "extmetadata": stated}
    return wiki_picture({"title": title, "imageinfo": [info]}, API)


@needs_data
def test_redirects_and_pages_that_are_not_there():
    def last(name):
        return pages(recorded(f"action-query/{name}.calls.json")[-1]["body"])

    found = last("get-h-when-several-pages-including-redirected-to-same")
    assert {found.find(name)["title"] for name in ("Kharkov", "Kharkiv, Ukraine")} == {"Kharkiv"}
    assert refusal(found.find("Kharkov"), "Kharkov", "wiki") is None
    for name in (
        "raw-single-page-non-existent-missing",
        "get-when-invalid-title-requested-as-block",
    ):
        (page,) = last(name).by_title.values()
        assert refusal(page, page["title"], "wiki").reason == "missing"
    with pytest.raises(ApiError, match="oscillate"):
        pages(recorded("action-query/api_error.json"))


@needs_data
def test_a_commons_files_credit():
    answer = recorded("action-query/image_license.json")
    answer["query"]["pages"][0]["imageinfo"][0]["url"] = "https://upload.wikimedia.org/a.jpg"
    page = pages(answer).find(answer["query"]["normalized"][0]["from"])
    found = wiki_picture(page, API).placement
    assert (found.author, found.licence) == ("DerHexer", "CC BY-SA 4.0")
    assert (found.date, found.restrictions) == ("2015-02-04 15:19", ["personality"])
    assert found.attribution == "DerHexer, Wikimedia Commons, CC-by-sa 4.0"
    assert found.caption.endswith("Snooker German Masters in 2015. Mark Selby.")


@needs_data
def test_a_continued_commons_listing():
    found = pages(*(recorded(f"commons/wmc_pretty{n}.json") for n in (1, 2, 3)))
    pictures = [wiki_picture(page, API) for page in found.by_title.values()]
    assert all(one.placement.source_url and "<" not in one.placement.author for one in pictures)
    assert pictures[0].placement.author == "The original uploader was Elvezio at Italian Wikipedia."
    assert not any(withholding(one, True, WebRequest()) for one in pictures)


@needs_data
def test_openverse_and_searxng_results():
    first = openverse_pictures(recorded("openverse/mock_data.json"), safe=True)[0].placement
    assert (first.caption, first.licence) == ("Cat Face", "CC BY-NC-ND 2.0")
    assert first.source_url.startswith("https://www.flickr.com/photos/")
    answer = recorded("searxng/searxng_images.json")
    assert len(searxng_pictures(reply(answer))) == 723 - 656
    answer["results"] = [r for r in answer["results"] if r["engine"] == "lucide"]
    with pytest.raises(ValueError, match="did not answer"):
        searxng_pictures(reply(answer))


def test_passing_errors_ask_for_another_attempt():
    for body in ({"error": {"code": "cirrussearch-too-busy-error"}}, [], {"status": "down"}):
        with pytest.raises(ValueError):
            pages(body)


@pytest.mark.parametrize(
    ("metadata", "own", "searched"),
    [
        ({"LicenseShortName": "CC BY-SA 4.0", "NonFree": "false"}, True, True),
        ({"LicenseShortName": "Logo", "NonFree": "true"}, False, False),
        ({"LicenseShortName": "Fair use"}, False, False),
        ({"LicenseShortName": "CC BY-NC 2.0"}, False, False),
        ({}, True, False),
    ],
)
def test_what_is_taken(metadata, own, searched):
    found = picture(**metadata)
    assert [not withholding(found, s, WebRequest()) for s in (False, True)] == [own, searched]
    assert not withholding(found, True, WebRequest(allow_non_free=True, allow_unknown_licence=True))


def test_credits_are_text_and_links_are_on_the_web():
    hidden = (
        '1921<div style="display: none;">date QS:P571,+1921</div><br>A &amp; B<script>x</script>'
    )
    assert plain(hidden) == "1921 A & B"
    assert picture(LicenseUrl="javascript:alert(1)").placement.licence_url == ""


def test_explicit_results_are_told_by_name_and_category():
    assert is_explicit(picture(Categories="Beaches|Nude people in Spain"))
    assert is_explicit(picture("File:Autopsy 3.jpg"))
    assert not is_explicit(picture("File:Naked mole-rat.jpg", Categories="Essex|Denuded hills"))


def queries(title, text, links=(), most=3):
    spans = [TextLink(target=x, start=text.index(x), end=text.index(x) + len(x)) for x in links]
    section = Section(path=["Life", "Youth"], text=text, links=spans)
    article = Article(site="wiki", language="en", title=title, sections=[section])
    return QueryWriter(article).queries(section, most)


def test_sentences_that_name_the_entity_become_keywords():
    text = "A jaguarundi is smaller. The jaguar often swims in the Pantanal wetlands. Jaguars roar."
    assert queries("Jaguar (animal)", text, ["wetlands"], most=1) == [
        Query(
            "The jaguar often swims in the Pantanal wetlands.",
            "Jaguar Pantanal wetlands",
            "Jaguar Youth",
        )
    ]
    assert queries("Jaguar", "Cubs are blind.") == [Query(*["Jaguar Youth"] * 3)]


def test_surnames_and_other_scripts():
    (query,) = queries("Ada Lovelace", "In London, Lovelace studied mathematics.")
    assert query.keywords == "Ada Lovelace London mathematics"
    assert queries("猫", "家猫在古埃及已经被人类驯化了。", ["古埃及"])[0].keywords == "猫 古埃及"
    assert "हिमालय" in queries("भारत", "भारत में हिमालय है।", ["हिमालय"])[0].keywords.split()


def test_text_is_never_an_operator():
    assert literal('-cat OR intitle:"dog"* !x~ Ada\'s') == "cat or intitle dog x Ada's"
