"""Parsing real pages, checked against readings that share no code with the parser."""

import csv
import json
import re
from functools import cache

import pytest
from bs4 import BeautifulSoup

from aspectkg_crawler.wiki import NotAnArticleError, parse_page
from benchmarks.data import wikipedia
from tests.support import needs_data

pytestmark = needs_data

LEFTOVERS = re.compile(
    r"\[edit\]|\[citation needed\]|mw-parser-output|\\displaystyle|Main articles?:|Retrieved from"
    r"|needs additional citations|Coordinates:|printable version|redirects here|issued from"
)
NAVIGATION = ["navbox", "vertical-navbox", "sidebar"]
APPENDICES = {"References", "Notes", "See also", "External links", "Further reading", "Contents"}
APPENDICES |= {"Einzelnachweise", "Weblinks", "각주", "외부 링크", "参考文献", "مراجع"}


@cache
def parsed(path):
    return parse_page(path.read_text(encoding="utf-8"))


def assert_clean(article):
    for section in article.sections:
        assert not LEFTOVERS.search(section.text), (article.title, section.path)
        assert not APPENDICES.intersection(section.path), article.title
        for link in section.links:
            shown = section.text[link.start : link.end]
            assert shown == shown.strip() != ""
            assert not re.search(r"\.html$|%[0-9A-F]{2}|_|^(File|Help|Category):", link.target)


def test_every_markup_gives_its_title_aspects_links_and_captions():
    articles = [parsed(path) for path in sorted(wikipedia("markups").rglob("*.html"))]
    assert "|".join(article.title for article in articles) == (
        "Cat|猫|Dog|Thoor Ballylee|Crimean Mountains|United States|رياضيات|Abraham Lincoln|Alabama|"
        "Alaska|Albert Einstein|Christchurch|Google|Australia|Chad|Korea|Bhagat Singh|Himalayas|"
        "ISRO|Biodiversity|Blood|Gravity|Double-headed eagle|Postage stamp|Russia|Sound"
    )
    for article in articles:
        assert_clean(article)
        lead, *aspects = article.sections
        assert article.revision and lead.links and aspects, article.title
        assert not re.search(r"\[\d+\]", lead.text), article.title
        pictures = article.placements()
        assert sum(bool(picture.caption) for picture in pictures) > len(pictures) / 2, article.title


def test_large_images_are_in_the_right_top_level_section():
    right = total = 0
    for path in wikipedia("with-images").rglob("*.html"):
        found = {
            (picture.location, section.path[0] if section.path else "")
            for section in parsed(path).sections
            for picture in section.images
        }
        content = BeautifulSoup(path.read_text(encoding="utf-8"), "lxml").find(id="mw-content-text")
        heading = ""
        for tag in content.find_all(["h2", "img"]):
            if tag.name == "h2" and (headline := tag.find(class_="mw-headline")):
                heading = " ".join(headline.get_text().split())
            elif int(tag.get("width", 0)) >= 100 and not tag.find_parent(class_=NAVIGATION):
                total += 1
                right += (tag["src"], heading) in found
    print(f"{right} of {total} large images are in the right top-level section")
    assert total > 180
    assert right >= 0.95 * total


def test_links_between_sections_are_found_at_both_ends():
    folder = wikipedia("section-links")
    with (folder / "links.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(rows) == 200
    unlinked = []
    for row in rows:
        sections = parsed(folder / row["target_file"]).sections
        target = next(section for section in sections if row["fragment"] in section.anchors)
        top = next(section for section in sections if section.path == target.path[:1])
        assert row["top_level_section_id"] in top.anchors
        source = parsed(folder / row["source_file"]).sections
        if not any(link.fragment == row["fragment"] for s in source for link in s.links):
            unlinked.append(row["source_file"])
    # This one link is in an infobox, which gives no text.
    assert unlinked == ["html/Greek_resistance.html"]


def test_all_section_link_pages_load():
    pages = list((wikipedia("section-links") / "html").glob("*.html"))
    assert len(pages) == 250
    assert all(parsed(path).entity_id and parsed(path).sections[0].text for path in pages)


@pytest.mark.parametrize("name", ["dewiki_0", "kowiki_0", "articles"])
def test_dump_pages_agree_with_their_records(name):
    with (wikipedia("markups") / "enterprise" / f"{name}.ndjson").open(encoding="utf-8") as dump:
        for record in map(json.loads, dump):
            html = record["article_body"]["html"]
            article = parse_page(html)
            assert bool(article.types) == ("mw:PageProp/disambiguation" in html)
            assert article.title == record["name"]
            assert article.language == record["in_language"]["identifier"]
            assert record["url"].startswith(f"https://{article.site}/")
            assert_clean(article)


def test_kiwix_pages_agree_with_their_entries():
    reader = pytest.importorskip("libzim.reader")
    archive = reader.Archive(next(wikipedia("with-images").rglob("*.zim")))

    def parse_entry(path):
        return parse_page(bytes(archive.get_entry_by_path(path).get_item().content).decode())

    article = parse_entry("A/Ray_Charles")
    assert_clean(article)
    assert (article.title, article.revision) == ("Ray Charles", 909711625)
    assert article.sections[0].images[0].caption == "Charles in the 1960s"
    decline = next(s for s in article.sections if s.path[-1:] == ["1971–1983: Commercial decline"])
    assert decline.images[0].file.startswith("Nixon meeting with Ray Charles")
    with pytest.raises(NotAnArticleError):
        parse_entry("A/index")
