import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.formats.tables import read_table


def rows(folder, content, **options):
    path = folder / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_table(path, ["name", "source_url"], ["note"], **options))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('name,source_url\n"Café, old",u\n', 2),
        ("\ufeffname;source_url\r\nCafé, old;u\r\n", 2),
        ("name\tsource_url\rCafé, old\tu", 2),
        ("sep=;\nname;source_url\nCafé, old;u\n", 3),
        (' Source URL , NAME\nu, "Café, old"\n', 2),
        ('My "list, 2020;;\n\nname;source_url\n;;\n\nCafé, old;u;;\n ; \n', 6),
        ('x;name;"a\nb";source-url;x\n1;Café, old;2;u;3\n', 3),
        ("name;source_url\nname;source_url\nCafé, old;u\n", 3),
    ],
)
def test_every_way_of_saving_gives_the_same_row(tmp_path, text, line):
    (row,) = rows(tmp_path, text)
    assert (row["name"], row["source_url"], row["note"], row.line) == ("Café, old", "u", "", line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,source_url\nCafé,u".encode("latin-1"), "not UTF-8"),
        ("name,source_url\n".encode("utf-16"), "not UTF-8"),
        ("name,source_url\n".encode("utf-16-le"), "not UTF-8"),
        ("Title\nname,link\na,b\n", 'no column "source_url".*name, link'),
        ("name,source_url,Name\n", '"name" twice'),
        ('name,source_url\na,"b\nc,d\n', "quote on line 2"),
        ("\n \n", "empty"),
    ],
)
def test_a_file_that_cannot_be_trusted_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InvalidInputError, match=f"t.csv.*{cause}"):
        rows(tmp_path, content)


def test_a_malformed_row_fails_alone(tmp_path):
    wide, quoted, fine = rows(tmp_path, 'name,source_url\na,b,c\n"big" cat,u\nz,u\n')
    with pytest.raises(InvalidInputError, match="Line 2 has 3 cells"):
        wide["name"]
    with pytest.raises(InvalidInputError, match="Line 3 has a stray quote"):
        quoted["name"]
    assert fine["name"] == "z"


def test_long_cells_are_read_up_to_the_limit(tmp_path):
    text = "name,source_url\n" + "x" * 200_000 + ",u\n"
    assert len(rows(tmp_path, text)[0]["name"]) == 200_000
    with pytest.raises(TooLargeError, match="line 2"):
        rows(tmp_path, text, max_row_chars=1000)


CELL = st.text('aé,;\t|"\n ', max_size=6)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(CELL, CELL), max_size=5), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_is_read_back(tmp_path_factory, cells, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("name", "source_url"), *cells])
    found = rows(tmp_path_factory.mktemp("table"), text.getvalue())
    expected = [(a.strip(), b.strip()) for a, b in cells if (a + b).strip()]
    assert [(row["name"], row["source_url"]) for row in found] == expected


@pytest.mark.parametrize("separator", ",;\t")
def test_one_column_keeps_commas_whatever_the_separator(tmp_path, separator):
    texts = ["Plush, worn", "Silk; gold", 'A "long" stole', "Two\nlines"]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([text] for text in ["Text", *texts])
    assert [row["text"] for row in read_table(tmp_path / "t.csv", ["text"])] == texts


def test_a_failed_formula_is_no_value_but_is_still_copied(tmp_path):
    (row,) = rows(tmp_path, "name,source_url\n#N/A,#1\n")
    assert (row["name"], row["source_url"], row.cells) == ("", "#1", ["#N/A", "#1"])


@pytest.mark.parametrize("text", ["name,source_url{}\na,u\n", "name,source_url\na,u{}\n"])
def test_a_row_may_be_as_wide_as_excels(tmp_path, text):
    assert rows(tmp_path, text.format("," * 16_382))[0]["name"] == "a"
    with pytest.raises(TooLargeError, match="16,384 columns"):
        rows(tmp_path, text.format("," * 16_383))
