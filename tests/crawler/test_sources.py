import os

import pytest

from benchmarks.data import wikipedia
from tests.crawler.test_sources_support import crawl, page, stub, write
from tests.support import needs_data

UPLOAD = "upload.wikimedia.org/wikipedia/commons/a/ab"
MIRROR = {
    "en.wikipedia.org/wiki/Harbour.html": page(
        "Harbour", f"../../{UPLOAD}/Caf%c3%a9.jpg", f"//{UPLOAD}/b.jpg?x=1", f"//{UPLOAD}/no.jpg"
    ),
    "en.wikipedia.org/wiki/Haven.html": stub("Seaport.html"),
    "en.wikipedia.org/wiki/Seaport.html": stub("Harbour.html"),
    "en.wikipedia.org/wiki/Dangling.html": stub("Absent.html"),
    "index.html": "<html><body>Index of the mirror</body></html>",
    f"{UPLOAD}/Café.jpg": "a",
    f"{UPLOAD}/b.jpg": "b",
}


@pytest.mark.parametrize("name", ["Harbour.html", "HARBOUR.HTM", "Harbour"])
def test_a_saved_page_comes_with_its_pictures(tmp_path, name):
    html = page("Harbour", "./x_files/a%20b.jpg", "x_files/cut-short", "x_files/gone.jpg")
    write(tmp_path, {name: html, "x_files/a b.jpg": "a", "x_files/cut-short": "b"})
    result = crawl(tmp_path / name)
    assert result.pictures() == {(): [], ("Views",): [b"a", b"b", None]}
    assert result.reasons == [("image", "missing")]
    assert result.problems[0].item == "Harbour: gone.jpg"


@pytest.mark.parametrize(
    "given", ["", "en.wikipedia.org", "en.wikipedia.org/wiki", "en.wikipedia.org/wiki/Harbour.html"]
)
def test_any_level_of_a_mirror_finds_its_pictures(tmp_path, given):
    result = crawl(write(tmp_path, MIRROR) / given)
    assert result.titles == ["Harbour"]
    assert result.pictures()[("Views",)] == [b"a", b"b", None]
    assert result.reasons == [("image", "remote")]


def test_stubs_become_redirects_of_their_own_wiki_only(tmp_path):
    other = {"de.wikipedia.org/wiki/Harbour": page("Harbour")}
    german, english = crawl(write(tmp_path, MIRROR | other)).articles
    assert (german.redirects, english.redirects) == ([], ["Haven", "Seaport"])


def test_a_mixed_folder_gives_everything_in_order_and_passes_over_the_rest(tmp_path):
    files = {
        "b/Mill.html": page("Mill", "Mill_files/a.jpg"),
        "b/Mill_files/a.jpg": "a",
        "b/Mill_files/frame.html": page("Frame"),
        "a/people.jsonl": '{"name": "Ada", "images": ["pics/a.jpg"]}',
        "a/pics/a.jpg": "c",
        "a/pics/unnamed.jpg": "d",
        "photos/Fox/Den/a.jpg": "e",
        "lost_files/a.jpg": "f",
        ".cache/Hidden.html": page("Hidden"),
        "__MACOSX/Fork.html": page("Fork"),
        "g/graph.db": "",
        "g/Kept.html": page("Kept"),
        "links.tsv": "from\tto\na\tb\n",
        "prices.csv": "café;3\n".encode("latin-1"),
        "package.json": '{\n  "name": "x"\n}',
        "log.jsonl": '{"level": "info"}',
        "notes.txt": "hello",
    }
    result = crawl(write(tmp_path, files))
    assert result.titles == ["Ada", "Mill", "Fox"]
    assert result.problems == []
    assert result.stored == {b"a", b"c", b"e"}


@pytest.mark.parametrize("given", ["", "saved", "saved/wiki_files", "m", "m/upload.wikimedia.org"])
def test_pictures_of_missing_pages_are_no_tree(tmp_path, given):
    files = {
        "saved/wiki_files/a.jpg": "a",
        "saved/Seite-Dateien/a.jpg": "a",
        f"m/{UPLOAD}/b.jpg": "b",
        "m/en.wikipedia.org/api/graph/c.png": "c",
    }
    result = crawl(write(tmp_path, files) / given)
    assert (result.titles, result.reasons) == ([], [("source", "unsupported")])


def test_one_bad_file_costs_the_others_nothing(tmp_path):
    files = {
        "a.html": b"\xff\xfe",
        "b.html": "<html><body>Not a wiki</body></html>",
        "c.html": page("Big") + " " * 2000,
        "d.zim": "not a ZIM",
        "e.ndjson.gz": "not gzip",
        "z.html": page("Fine"),
    }
    os.mkfifo(tmp_path / "pipe.html")
    result = crawl(write(tmp_path, files), max_page_bytes=1000)
    assert result.titles == ["Fine"]
    assert {found.item.rpartition("/")[2]: found.reason for found in result.problems} == {
        "a.html": "broken",
        "b.html": "unsupported",
        "c.html": "too_large",
        "d.zim": "broken",
        "e.ndjson.gz": "broken",
        "pipe.html": "unsupported",
    }


@pytest.mark.parametrize("source", ["California", "https://wiki.invalid/A", "", "a\0b", "x" * 9999])
def test_a_source_that_is_no_path_is_reported(source):
    assert crawl(source).reasons == [("source", "missing")]


@pytest.mark.parametrize(
    ("given", "cause"), [("g", "graph"), ("a.pdf", "no known kind"), ("s.html", "redirect")]
)
def test_a_source_with_no_article_says_why(tmp_path, given, cause):
    write(tmp_path, {"g/graph.db": "", "a.pdf": "%PDF", "s.html": stub("Harbour.html")})
    (found,) = crawl(tmp_path / given).problems
    assert found.kind == "source"
    assert cause in found.message


def test_folders_nested_past_the_limit_are_reported(tmp_path):
    result = crawl(write(tmp_path, {"d/" * 70 + "a.html": page("Deep"), "z.html": page("Fine")}))
    assert (result.titles, result.reasons) == (["Fine"], [("source", "too_large")])


@needs_data
def test_the_real_pages_mirrors_and_zim():
    result = crawl(wikipedia("with-images"))
    # The ZIM has 125 pages, one of them its index.
    assert len(result.articles) == 15 + 124
    assert {article.site for article in result.articles} == {"en.wikipedia.org"}
    assert set(result.reasons) == {("image", "missing")}
    for title in ("The Godfather", "Ray Charles", "Blog"):
        assert all(p.image_id for p in result.articles[result.titles.index(title)].placements())
    song = result.articles[result.titles.index("A Song for You")]
    assert "A Song for You (Hathaway)" in song.redirects


@needs_data
def test_every_real_markup_and_dump_line_is_read():
    result = crawl(wikipedia("markups"))
    assert {found.kind for found in result.problems} == {"image"}
    assert len(result.articles) == 26 + 203
