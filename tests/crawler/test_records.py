import csv
import io
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectkg.articles import RECORDS_SITE
from aspectkg.names import format_path
from tests.crawler.test_sources_support import crawl, write

PICTURES = {"pics/a.jpg": "a", "pics/b 50%25#1.jpg": "b"}


def crawl_lines(folder, *records, **limits):
    lines = [record if isinstance(record, str) else json.dumps(record) for record in records]
    return crawl(write(folder, PICTURES | {"r.jsonl": "\n".join(lines)}) / "r.jsonl", **limits)


def crawl_table(folder, text):
    return crawl(write(folder, PICTURES | {"r.csv": text}) / "r.csv")


def test_a_full_record(tmp_path):
    credited = {
        "path": "pics/b 50%25#1.jpg",
        "caption": "The wheel",
        "source_url": "https://example.org/b",
        "author": "The museum",
        "license": "CC0",
    }
    record = {
        "Name": "Old Mill",
        "id": 17,
        "aliases": ["old_mill", "Mühle"],
        "types": "building",
        "language": "DE",
        "text": "First.\r\n\r\nSecond.",
        "images": ["pics/a.jpg"],
        "inventory": 5,
        "aspects": [
            {"name": "In/Out", "text": None, "aspects": [{"name": "Wheel", "images": [credited]}]},
            {"name": "in/out", "text": "Again."},
        ],
    }
    result = crawl_lines(tmp_path, record)
    (article,) = result.articles
    assert (article.site, article.language) == (RECORDS_SITE, "de")
    assert (article.entity_id, article.aliases, article.types) == ("17", ["Mühle"], ["building"])
    assert [section.text for section in article.sections] == ["First.\nSecond.", "Again.", ""]
    assert result.pictures() == {(): [b"a"], ("In/Out",): [], ("In/Out", "Wheel"): [b"b"]}
    plain, wheel = article.placements()
    assert (plain.licence, wheel.licence, wheel.author) == ("unknown", "CC0", "The museum")
    assert (wheel.caption, wheel.source_url) == ("The wheel", "https://example.org/b")


def nested(depth):
    return '{"name": "A", "aspects": [' * depth + '{"name": "A"}' + "]}" * depth


@pytest.mark.parametrize(
    ("line", "reason", "cause"),
    [
        ("{oops", "broken", "JSON"),
        ("[1]", "broken", "one object a line"),
        ({"text": "Nameless"}, "broken", "name"),
        ({"name": " _ "}, "broken", "blank"),
        ({"name": "A", "aspects": [{"name": "_"}]}, "broken", "blank"),
        ({"name": "A", "images": [{"caption": "x"}]}, "broken", "images.0.path"),
        ({"name": "FIRST"}, "duplicate", "line 1"),
        (nested(17), "too_large", "16 deep"),
        (nested(400), "too_large", "16 deep"),
        (nested(5000), "broken", "depth"),
    ],
    ids=range(10),
)
def test_a_bad_record_is_named_and_the_rest_goes_on(tmp_path, line, reason, cause):
    result = crawl_lines(tmp_path, {"name": "First"}, line, nested(16))
    assert (result.titles, result.reasons) == (["First", "A"], [("article", reason)])
    assert result.problems[0].item.endswith("line 2")
    assert cause in result.problems[0].message


def test_inline_pictures_and_local_source_urls(tmp_path):
    images = [
        {"path": "data:image/png;base64,aGk", "source_url": str(tmp_path)},
        {"path": "data:image/svg+xml,%3Csvg/%3E", "source_url": f"file://{tmp_path}"},
        {"path": str(tmp_path / "pics/a.jpg"), "source_url": "javascript:go()"},
        "data:image/png;base64,a",
        "data:,far too many bytes",
    ]
    result = crawl_lines(tmp_path, {"name": "A", "images": images}, max_image_bytes=10)
    assert result.pictures() == {(): [b"hi", b"<svg/>", b"a", None, None]}
    assert result.reasons == [("image", "broken"), ("image", "too_large")]
    assert {placement.source_url for placement in result.articles[0].placements()} == {""}


def test_a_table_gathers_each_entity_from_scattered_rows(tmp_path):
    result = crawl_table(
        tmp_path,
        "Entity;Aspect;Image;Caption;ID;Type;Text;License\n"
        "Old Mill;Works / In\\/Out;pics\\a.jpg;Gate;;building;Water.;CC0\n"
        "Fox;;pics/a.jpg\n"
        "old_mill;;pics/b 50%25#1.jpg;;m1\n"
        "OLD MILL;works/in\\/out;pics/gone.jpg;;;Building;Water.\n",
    )
    mill, fox = result.articles
    assert (mill.title, mill.entity_id, mill.types) == ("Old Mill", "m1", ["building"])
    assert result.pictures() == {(): [b"b"], ("Works",): [], ("Works", "In/Out"): [b"a", None]}
    gate = mill.sections[2].images[0]
    assert (mill.sections[2].text, gate.caption, gate.licence) == ("Water.", "Gate", "CC0")
    assert mill.part == fox.part == str(tmp_path / "r.csv")


def test_ids_keep_namesakes_apart_and_bad_rows_are_named(tmp_path):
    rows = ["Paris,A,,1", "Paris,A,,2", "Lutetia,B,,1", "Paris,C,,", ",D,,", "Rome,a,b,c,d", "Sum"]
    result = crawl_table(tmp_path, "\n".join(["entity,aspect,image,id", *rows]))
    assert [(a.entity_id, a.aliases) for a in result.articles] == [("1", ["Lutetia"]), ("2", [])]
    assert [found.item[-6:] for found in result.problems] == [f"line {n}" for n in (5, 6, 7, 8)]


def test_a_table_that_breaks_halfway_gives_nothing(tmp_path):
    result = crawl_table(tmp_path, 'entity,aspect,image\nA,B,\nA,"C,\nA,D,\n')
    assert (result.titles, result.reasons) == ([], [("source", "broken")])


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.text('ab/\\,"', min_size=1, max_size=4), max_size=4))
def test_an_aspect_is_written_as_it_is_printed(tmp_path_factory, path):
    text = io.StringIO()
    csv.writer(text).writerows(
        [["entity", "aspect", "image"], ["A", format_path(path), "pics/a.jpg"]]
    )
    result = crawl_table(tmp_path_factory.mktemp("list"), text.getvalue())
    assert result.pictures()[tuple(path)] == [b"a"]


def test_a_tree(tmp_path):
    files = {
        "Red_fox/portrait.JPG": "a",
        "Red_fox/Life/Den/50%.jpg": "b",
        "red fox/life/c.jpg": "c",
        "red fox/Empty/notes.txt": "",
        "red fox/._c.jpg": "fork",
        "red fox/readme.html": "<html><body>My pictures</body></html>",
        os.fsdecode(b"amazon.com/\xff.png"): "d",
        "loose.jpg": "e",
    }
    result = crawl(write(tmp_path, files))
    assert result.titles == ["Red fox", "amazon.com"]
    assert result.pictures() == {(): [b"a"], ("Life",): [b"c"], ("Life", "Den"): [b"b"]}
    assert result.pictures(1) == {(): [b"d"]}
    assert result.reasons == [("article", "unsupported"), ("image", "unsupported")]


def test_a_part_is_the_same_however_its_list_is_reached(tmp_path, monkeypatch):
    table = "entity,aspect,image\nFox,Den,"
    files = {"one/Fox/Den/a.jpg": "a", "two/Fox/Den/a.jpg": "b", "a.csv": table, "b.csv": table}
    monkeypatch.chdir(write(tmp_path, files))
    together = [article.part for article in crawl(tmp_path).articles]
    alone = [crawl(name).articles[0].part for name in ("a.csv", "./b.csv", "one", "one/../two/")]
    assert together == alone
    assert len(set(together)) == 4


@pytest.mark.parametrize(
    ("table", "titles"),
    [
        (b"entity,aspect,image\nVixen,,Fox/Den/a.jpg", ["Vixen"]),
        (b"entity,aspect,image\nCaf\xe9,,Fox/Den/a.jpg", []),
    ],
)
def test_a_folder_of_records_and_their_pictures_is_no_tree(tmp_path, table, titles):
    result = crawl(write(tmp_path, {"r.csv": table, "Fox/Den/a.jpg": "a", "Owl/Nest/a.jpg": "b"}))
    assert result.titles == titles
    assert any(found.item.endswith("Owl") for found in result.problems)
