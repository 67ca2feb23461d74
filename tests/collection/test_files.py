"""Thesauri and workbooks."""

import json
import zipfile
from datetime import date, datetime

import openpyxl
import pyoxigraph as rdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.formats import workbooks
from aspectkg.formats.spreadsheets import write_table
from aspectkg.formats.tables import read_table
from aspectkg.formats.thesaurus import read_thesaurus
from tests.collection.support import EX, THESAURUS


def thesaurus(folder, text=THESAURUS, name="terms.ttl"):
    (folder / name).write_text(text)
    return read_thesaurus(folder / name)


@pytest.mark.parametrize("suffix", ["rdf", "nt", "jsonld"])
def test_every_syntax_gives_the_same_concepts(tmp_path, suffix):
    triples = [quad.triple for quad in rdf.parse(THESAURUS, rdf.RdfFormat.TURTLE)]
    text = rdf.serialize(reversed(triples), format=rdf.RdfFormat.from_extension(suffix)).decode()
    assert thesaurus(tmp_path, text, f"t.{suffix}").concepts == thesaurus(tmp_path).concepts


def test_matching_and_rolling_up_through_a_cycle(tmp_path):
    terms = thesaurus(tmp_path, THESAURUS + ":velvet skos:broader :cisele, :velvet .")
    assert terms.match("  cisele-VELVET").name("es") == "Ciselé velvet"
    assert terms.match("plush").name("es-ES") == "Terciopelo"
    assert terms.match("satin") is None
    assert terms.match("Satin (weave)").uri == f"{EX}weave"
    assert terms.concepts[f"{EX}damask"].related == [f"{EX}velvet"]
    assert terms.roll_up(f"{EX}cisele", {f"{EX}velvet"}).uri == f"{EX}velvet"
    assert terms.roll_up(f"{EX}damask", {f"{EX}weaves"}).is_collection
    assert terms.roll_up(f"{EX}cisele", {f"{EX}weaves"}) is None


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.jsonld", json.dumps({"@context": "context.jsonld", "@id": EX}), "remote context"),
        ("t.rdf", '<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><r/>', "entities"),
        ("t.rdf", "<a>" * 201, "more than 200 deep"),
        ("t.jsonld", '{"a":' * 201, "more than 200 deep"),
        ("t.jsonld", json.dumps({EX: ['"{[' * 300]}), "no concept"),
        ("t.ttl", "<a> <b> " + "<<( <a> <b> " * 201, "triple terms"),
        ("t.ttl", "", "no concept"),
        ("t.doc", "", "must end in"),
    ],
)
def test_a_bad_thesaurus_names_the_cause(tmp_path, name, text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        thesaurus(tmp_path, text, name)


def test_cells_read_as_a_person_sees_them(tmp_path):
    shown = [
        (12.0, "General", "12"),
        (0.1 + 0.2, "General", "0.3"),
        (7, "0000", "0007"),
        (1902.1, "0.00", "1902.10"),
        (1234567, "#,##0", "1,234,567"),
        (0.25, "0%", "25%"),
        (True, "General", "TRUE"),
        (date(1902, 3, 4), "dd/mm/yyyy", "1902-03-04"),
        (datetime(2001, 3, 4, 5, 6), "dd/mm/yyyy hh:mm", "2001-03-04 05:06:00"),
        ("a_x000D_\nb", "General", "a\r\nb"),
    ]
    book = openpyxl.Workbook()
    book.active.append(["value"])
    for row, (value, style, _) in enumerate(shown, 2):
        book.active.cell(row, 1, value).number_format = style
    book.save(tmp_path / "a.xlsx")
    read = [row["value"] for row in read_table(tmp_path / "a.xlsx", ["value"])]
    assert read == [text for _, _, text in shown]


def test_sheets_that_could_each_be_meant_must_be_named(tmp_path):
    book = openpyxl.Workbook()
    for name in ("Old", "New"):
        sheet = book.create_sheet(name)
        sheet["A1"], sheet["A2"] = "id", name
    book.save(file := tmp_path / "a.xlsx")
    with pytest.raises(InvalidInputError, match="several sheets: Old, New"):
        list(read_table(file, ["id"]))
    assert [row["id"] for row in read_table(file, ["id"], sheet="new")] == ["New"]


def test_a_damaged_or_swollen_workbook_is_refused(tmp_path, monkeypatch):
    (file := tmp_path / "a.xlsx").write_text("id\n1\n")
    with pytest.raises(InvalidInputError, match=r"a\.xlsx can't be read as a workbook"):
        list(read_table(file, ["id"]))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_001)
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(TooLargeError, match="unpacks to more"):
        list(read_table(file, ["id"]))


def test_a_sheet_is_limited_in_cells(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD2"] = "id", "stray"
    book.save(file := tmp_path / "a.xlsx")
    monkeypatch.setattr(workbooks, "MAX_CELLS", 16_385)
    assert len(list(read_table(file, ["id"]))) == 1
    monkeypatch.setattr(workbooks, "MAX_CELLS", 16_384)
    with pytest.raises(TooLargeError, match="16,384 cells"):
        list(read_table(file, ["id"]))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.sampled_from([*"=+-@'0é<& ", "#N/A", "_x000D_"]), max_size=6).map("".join))
def test_text_written_to_a_workbook_comes_back_as_that_text(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "round.xlsx"
    write_table(file, ["id", "text"], [[1, text]])
    assert [row.cells for row in read_table(file, ["id"])] == [["1", text]]
