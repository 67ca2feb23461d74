import bz2
import gzip
import io
import json
import sys
import tarfile
import tracemalloc
from datetime import UTC, datetime

import pytest

from tests.crawler.test_sources_support import crawl, page, stub, write


def dump_line(name, **changes):
    record = {
        "name": name,
        "url": f"https://de.wikipedia.org/wiki/{name}",
        "in_language": {"identifier": "de"},
        "is_part_of": {"identifier": "dewiki"},
        "main_entity": {"identifier": "Q7"},
        "version": {"identifier": 12},
        "date_modified": "2022-03-04T05:06:07Z",
        "redirects": [{"name": "Seehafen"}],
        "article_body": {"html": page("Other", "//upload.wikimedia.org/a.jpg")},
    }
    return json.dumps(record | changes).encode() + b"\n"


def tar_gz(data):
    buffer = io.BytesIO()
    first, _, rest = data.partition(b"\n")
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in {"./0.ndjson": first, "._0.ndjson": b"\0", "1.ndjson": rest}.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("d.ndjson", bytes),
        ("d.jsonl", bytes),
        ("d.ndjson.gz", gzip.compress),
        ("d.ndjson.bz2", bz2.compress),
        ("dewiki-NS0-20230601-ENTERPRISE-HTML.json.tar.gz", tar_gz),
    ],
)
def test_a_dump_in_any_wrapping(tmp_path, name, pack, in_folder):
    write(tmp_path, {name: pack(dump_line("Hafen") + dump_line("Kai", main_entity=None))})
    result = crawl(tmp_path if in_folder else tmp_path / name)
    harbour, quay = result.articles
    assert (harbour.title, harbour.site, harbour.language) == ("Hafen", "de.wikipedia.org", "de")
    assert (harbour.entity_id, harbour.revision, harbour.redirects) == ("Q7", 12, ["Seehafen"])
    assert harbour.modified == datetime(2022, 3, 4, 5, 6, 7, tzinfo=UTC)
    assert (quay.title, quay.entity_id) == ("Kai", "")
    assert result.reasons == [("image", "remote")] * 2


def test_bad_lines_are_reported_and_a_huge_one_is_never_held(tmp_path):
    lines = [b"{oops\n", b"x" * 30_000_000 + b"\n", dump_line("A", article_body={}), dump_line("B")]
    write(tmp_path, {"d.ndjson.gz": gzip.compress(b"".join(lines), 1)})
    tracemalloc.start()
    result = crawl(tmp_path / "d.ndjson.gz", max_page_bytes=10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.titles == ["B"]
    assert [(found.item[-6:], found.reason) for found in result.problems[:3]] == [
        ("line 1", "broken"),
        ("line 2", "too_large"),
        ("line 3", "broken"),
    ]
    assert peak < 10_000_000


def test_a_truncated_download_gives_what_it_holds_and_says_so(tmp_path):
    data = gzip.compress(b"".join(dump_line(f"A{number}") for number in range(100)), 0)
    result = crawl(write(tmp_path, {"d.ndjson.gz": data[: len(data) // 2]}))
    assert 0 < len(result.articles) < 100
    assert result.reasons[-1] == ("source", "broken")


def make_zim(path, entries, metadata):
    writer = pytest.importorskip("libzim.writer")

    class Entry(writer.Item):
        def __init__(self, name, content):
            super().__init__()
            self.name, self.content = name, content

        def get_path(self):
            return self.name

        def get_title(self):
            return self.name.replace("_", " ")

        def get_mimetype(self):
            return "image/jpeg" if self.name.endswith(".jpg") else "text/html"

        def get_contentprovider(self):
            return writer.StringProvider(self.content)

        def get_hints(self):
            return {}

    with writer.Creator(path) as creator:
        for name, content in entries.items():
            creator.add_item(Entry(name, content))
        creator.add_redirection("Acca_Dacca", "Acca Dacca", "AC/DC", {})
        creator.set_mainpath("index")
        for key, value in metadata.items():
            creator.add_metadata(key, value)
    return path


@pytest.mark.parametrize(
    ("metadata", "site", "language"),
    [
        ({"Source": "fr.wikivoyage.org", "Language": "fra"}, "fr.wikivoyage.org", "fr"),
        ({"Name": "wikipedia_eu_all", "Language": "eus"}, "eu.wikipedia.org", "eu"),
        ({"Name": "wikipedia_en_simple_all", "Language": "eng"}, "simple.wikipedia.org", "en"),
    ],
)
def test_a_zim_in_the_new_scheme(tmp_path, metadata, site, language):
    sources = ["../_assets_/a%2C.jpg", "../_assets_/big.jpg", "../../../on-disk.jpg"]
    entries = {
        "AC/DC": page("AC/DC", *sources),
        "Tours": stub("./AC/DC#Views"),
        "index": "<html><body>Contents</body></html>",
        "_assets_/a,.jpg": "a",
        "_assets_/big.jpg": "x" * 101,
    }
    write(tmp_path, {"on-disk.jpg": "secret"})
    result = crawl(make_zim(tmp_path / "w.zim", entries, metadata), max_image_bytes=100)
    (article,) = result.articles
    assert (article.title, article.site, article.language) == ("AC/DC", site, language)
    assert article.redirects == ["Acca Dacca", "Tours"]
    assert result.pictures()[("Views",)] == [b"a", None, None]
    assert result.reasons == [("image", "too_large"), ("image", "missing")]


def test_without_libzim_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "libzim.reader", None)
    (found,) = crawl(write(tmp_path, {"w.zim": ""}) / "w.zim").problems
    assert "extra `zim`" in found.message
