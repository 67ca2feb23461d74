import bz2
import io
import tarfile

import pytest

from aspectkg.entity_lists import entity_types, listed_entities
from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.formats import json_lines
from aspectkg.formats.image_pairs import names_of, read_pairs
from aspectkg.formats.spreadsheets import write_xlsx
from aspectkg.settings import Settings
from aspectkg_crawler.service import CrawlerService

TITLES = ["Cat", "Paris, Texas"]


@pytest.mark.parametrize(
    "text",
    [
        'Cat\n"Paris, Texas"\n',
        "Title\nCat\nParis, Texas\n",
        "My list\n\nTitle\nCat\nParis, Texas\n",
        '"entity"\n"Cat"\n"Paris, Texas"\n',
        "My list;;\n\nRank;Name;Title\n1;Felis;Cat\n2;Paris;Paris, Texas\n",
    ],
)
def test_a_list_of_entities_may_be_a_table(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert listed_entities(tmp_path / "a.csv") == TITLES


def test_a_title_like_a_header_hides_none_above_it(tmp_path):
    titles = ["HTTP", "URL", "Cookie", "Name"]
    (tmp_path / "a.csv").write_text("\n".join(titles))
    assert listed_entities(tmp_path / "a.csv") == titles


def test_a_list_of_entities_may_be_a_workbook(tmp_path):
    write_xlsx(tmp_path / "a.xlsx", ["Name"], [[title] for title in TITLES])
    assert listed_entities(tmp_path / "a.xlsx") == TITLES
    write_xlsx(tmp_path / "a.xlsx", TITLES, [])
    with pytest.raises(InvalidInputError, match="any of the columns entity, title"):
        listed_entities(tmp_path / "a.xlsx")


def test_a_list_of_pictures_may_be_a_workbook(tmp_path):
    header = ["Entity", "Aspect", "Image", "Text"]
    write_xlsx(tmp_path / "a.xlsx", header, [["Mill", "Wheel", "", "It turns."]])
    write_xlsx(tmp_path / "budget.xlsx", ["Year"], [[1902]])
    for source in (tmp_path, tmp_path / "a.xlsx"):
        (harvest,) = CrawlerService(None, Settings()).read(str(source), True)
        assert harvest.article.sections[1].text == "It turns."


def test_pairs_may_have_windows_paths(tmp_path):
    (tmp_path / "a.csv").write_text("image_a,image_b\ncats\\a.jpg,b.jpg\n")
    assert [*map(names_of, read_pairs(tmp_path / "a.csv"))] == [("cats/a.jpg", "b.jpg")]


def test_endlessly_nested_types_are_refused(tmp_path):
    (tmp_path / "types.toml").write_text("a = " + "[" * 10_000)
    with pytest.raises(InvalidInputError, match="no file of types"):
        entity_types(["all"], tmp_path / "types.toml")


@pytest.mark.parametrize("name", ["a.jsonl.bz2", "a.tar.bz2"])
def test_lines_that_unpack_beyond_reason_are_refused(tmp_path, monkeypatch, name):
    data = b"a" * 2_000_000
    if "tar" in name:
        member = tarfile.TarInfo("a.jsonl")
        member.size = len(data)
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.addfile(member, io.BytesIO(data))
        data = packed.getvalue()
    (tmp_path / name).write_bytes(bz2.compress(data))
    assert len(list(json_lines.read_lines(tmp_path / name, 100))) == 1
    monkeypatch.setattr(json_lines, "_ALWAYS_UNPACKED", 1000)
    with pytest.raises(TooLargeError, match="2,000 times its size"):
        list(json_lines.read_lines(tmp_path / name, 100))


def test_a_title_may_begin_with_a_quote(tmp_path):
    (file := tmp_path / "list.csv").write_text('title\n"Heroes" (song)\nSony\n')
    assert listed_entities(file) == ['"Heroes" (song)', "Sony"]
