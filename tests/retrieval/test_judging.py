import csv
import json
import random
from collections import Counter
from itertools import permutations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from aspectkg.errors import InvalidInputError
from aspectkg.formats.judging import export_sheet
from aspectkg.formats.ratings import fleiss_kappa, read_sheets
from aspectkg.formats.spreadsheets import safe_cell
from aspectkg_cli.judging import export, score
from tests.graph.support import ids, image_id, write_records

ODD_NAME, ODD_HEADING = '=1+1 <b>"Mühle"', "@Wheel <script>x</script>;=2+2"


def record(name, kind, aspects):
    return {
        "name": name,
        "id": name,
        "types": [kind],
        "aspects": [
            {"name": heading, "images": [{"path": f"{s}.png", "caption": "secret"} for s in seeds]}
            for heading, seeds in aspects.items()
        ],
    }


@pytest.fixture
def built(graph, tmp_path):
    records = [
        record("Mill", "building", {"Machinery": range(26), "Garden": [26]}),
        record("Tower", "building", {"Bells": [27, 28, 29]}),
        record("Barn", "building", {"Roof": [30]}),
        record("Shed", "building", {"Door": []}),
        record(ODD_NAME, "other", {ODD_HEADING: [31]}),
    ]
    file = write_records(tmp_path / "source" / "all.jsonl", *records, seeds=range(32))
    assert graph.build(file).ok
    return graph


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "sheet"


@pytest.fixture
def key(built, folder):
    return export_sheet(built, folder)


def rate(file, key, answer):
    lines = (f"{row_id},{answer(question)}\n" for row_id, question in key.rows.items())
    file.write_text("row_id,fits\n" + "".join(lines))
    return file


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def sheet_rows(folder):
    with (folder / "raters" / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_a_seed_fixes_the_export_and_entities_are_spread_over_types(built, key, folder, tmp_path):
    export_sheet(built, tmp_path / "again")
    assert files(tmp_path / "again") == files(folder)
    drawn = set()
    for seed in range(6):
        other = export_sheet(built, tmp_path / str(seed), entities=2, seed=seed)
        assert sorted(s.entity.types for s in other.samples) == [["building"], ["other"]]
        drawn |= {sample.entity.name for sample in other.samples}
    assert len(drawn) > 2
    assert "Shed" not in drawn


def test_raters_get_each_question_once_and_no_hint(built, key, folder):
    header, *rows = sheet_rows(folder)
    assert header == ["row_id", "entity", "aspect", "fits"]
    assert [row[0] for row in rows] == list(key.rows)
    assert len(set(key.rows.values())) == len(rows)
    on_sheet = [question.image_id for question in key.rows.values()]
    for page in (
        built.images("Mill", "Machinery", limit=20),
        built.search("Machinery", entity="Mill", aspect="Machinery", limit=20),
    ):
        places = [on_sheet.index(image) for image in ids(page)]
        assert places != sorted(places)
    handed = files(folder / "raters")
    names = {"sheet.csv", "index.html", *(f"{row_id}.jpg" for row_id in key.rows)}
    assert {path.name for path in handed} == names
    for hint in ("secret", "CLIP", "article", *on_sheet):
        assert not any(hint.encode() in data for data in handed.values())
    for row_id, question in key.rows.items():
        picture = folder / "raters" / "pictures" / f"{row_id}.jpg"
        assert picture.read_bytes() == built.thumbnail(question.image_id, 480)


def test_names_stay_text_in_the_sheet_and_the_page(key, folder):
    safe = [f"'{ODD_NAME}", "'@Wheel <script>x</script>;'=2+2", ""]
    assert safe in [row[1:] for row in sheet_rows(folder)]
    page = LexborHTMLParser((folder / "raters" / "index.html").read_text(encoding="utf-8"))
    assert not page.css("script")
    assert {ODD_NAME, ODD_HEADING} <= {node.text() for node in page.css("bdi")}
    shown = [
        (f.css_first("code").text(), f.css_first("img").attrs["src"]) for f in page.css("figure")
    ]
    assert shown == [(row_id, f"pictures/{row_id}.jpg") for row_id in key.rows]


@settings(derandomize=True, deadline=None)
@given(st.text("=+-@;\t a1", max_size=8))
def test_no_cell_starts_a_formula_under_any_separator(text):
    safe = safe_cell(text)
    assert safe.replace("'", "") == text
    for cell in (safe, *safe.replace("\t", ";").split(";")):
        assert not cell.lstrip().startswith(tuple("=+-@"))


def test_an_export_overwrites_nothing_and_an_empty_graph_writes_nothing(built, key, folder):
    rate(folder / "raters" / "sheet.csv", key, lambda _: "yes")
    before = files(folder)
    with pytest.raises(InvalidInputError, match="not empty"):
        export_sheet(built, folder, seed=1)
    assert files(folder) == before
    for sample in key.samples:
        built.remove(sample.entity.id)
    with pytest.raises(InvalidInputError, match="none to judge"):
        export_sheet(built, folder / "new")
    assert not (folder / "new").exists()


def test_a_lost_picture_costs_only_its_row(built, folder, tmp_path):
    next((tmp_path / "graph").glob(f"blobs/images/*/{image_id(27)}")).unlink()
    key = export_sheet(built, folder)
    assert list(key.left_out) == [image_id(27)]
    assert [row[1] for row in sheet_rows(folder)].count("Tower") == 2
    report = read_sheets(folder / "key.json", [rate(folder / "a.csv", key, lambda _: "y")])
    assert {"entity": "Tower", "accuracy": 1, "links": 2} in report.tables[0].rows


def test_accuracy_and_precision_follow_the_majority(built, key, folder):
    best = ids(built.images("Mill", "Machinery", limit=5))
    plain = ids(built.search("Machinery", entity="Mill", aspect="Machinery", limit=20))
    good = {*best, image_id(27), image_id(30)}
    sheets = [rate(folder / f"{n}.csv", key, lambda q: q.image_id in good) for n in "ab"]
    sheets.append(rate(folder / "c.csv", key, lambda _: "yes"))
    accuracy, precision, _ = read_sheets(folder / "key.json", sheets).tables
    mill = next(sample for sample in key.samples if sample.entity.name == "Mill")
    hits = sum(link.image_id in good for link in mill.links)
    assert {row["entity"]: (row["accuracy"], row["links"]) for row in accuracy.rows} == {
        "Mill": (hits / 20, 20),
        "Tower": (0.3333, 3),
        "Barn": (1, 1),
        ODD_NAME: (0, 1),
        "Overall": ((hits + 2) / 25, 25),
    }
    assert len(precision.rows) == 8
    for row in precision.rows:
        k = row["k"]
        found = 5 if row["method"] == "AspectKG" else len(good.intersection(plain[:k]))
        assert row["P@k"] == pytest.approx((found / k + 1 / 3 + 1 + 0) / 4, abs=1e-4)
        assert (row["aspects"], row["with k images"], row["images judged"]) == (4, 1, k + 5)
    tied = read_sheets(folder / "key.json", sheets[1:]).tables[0]
    assert {"entity": ODD_NAME, "accuracy": 0.5, "links": 1} in tied.rows


def test_kappa_of_the_textbook_example():
    # 14 raters and 5 categories, as in G. Cardillo (2007), MATLAB File Exchange 15426.
    counts = [
        [0, 0, 0, 0, 14],
        [0, 2, 6, 4, 2],
        [0, 0, 3, 5, 6],
        [0, 3, 9, 2, 0],
        [2, 2, 8, 1, 1],
        [7, 7, 0, 0, 0],
        [3, 2, 6, 3, 0],
        [2, 5, 3, 2, 2],
        [6, 5, 2, 1, 0],
        [0, 2, 2, 3, 7],
    ]
    assert fleiss_kappa(counts) == pytest.approx(0.2099, abs=5e-5)


def test_kappa_of_sheets_with_blanks_is_that_of_counting_pairs(key, folder):
    draw = random.Random(0)
    cast = {q: draw.choices(["y", "n", ""], [3, 2, 1], k=3) for q in key.rows.values()}
    sheets = [rate(folder / f"{n}.csv", key, lambda q, n=n: cast[q][n]) for n in range(3)]
    rated = [list(filter(None, row)) for row in cast.values() if row.count("") < 2]
    agree = fmean(fmean(a == b for a, b in permutations(row, 2)) for row in rated)
    chance = sum(fmean(Counter(row)[word] / len(row) for row in rated) ** 2 for word in "yn")
    kappa = pytest.approx((agree - chance) / (1 - chance), abs=1e-4)
    report = read_sheets(folder / "key.json", sheets)
    assert report.tables[2].rows == [{"raters": 3, "rows": len(rated), "kappa": kappa}]
    assert any("0.csv answers" in note for note in report.notes)
    same = [rate(sheet, key, lambda _: "y") for sheet in sheets]
    assert "all answers are the same" in read_sheets(folder / "key.json", same).notes[-1]


def test_a_sheet_as_people_save_it_scores_as_the_clean_one(key, folder):
    draw = random.Random(0)
    truth = {question: draw.random() < 0.5 for question in key.rows.values()}
    words = {True: ["YES", " y", "1", "True"], False: ["No ", "N", "0", "FALSE"]}
    lines = [f"{draw.choice(words[truth[q]])};hm;{row.upper()}" for row, q in key.rows.items()]
    draw.shuffle(lines)
    saved = folder / "saved.csv"
    saved.write_text("\r\n".join(["Mine", "Fits;Notes;Row ID", ";;", *lines]), "utf-8-sig")
    report = read_sheets(folder / "key.json", [saved])
    assert report == read_sheets(folder / "key.json", [rate(folder / "a.csv", key, truth.get)])
    assert "no row has two raters" in report.notes[-1]


def test_what_is_unclear_is_named(built, key, folder, tmp_path):
    first, bad = next(iter(key.rows)), folder / "bad.csv"
    foreign = next(iter(export_sheet(built, tmp_path / "other", seed=1).rows))
    for body, message in {
        f"{first},maybe": f"line 2, row '{first}'.*'maybe' is unclear",
        f"{foreign},yes": "line 2.*another export",
        f"{first},yes\n{first},no": "line 3.*the other answer",
        f"{first},yes,no": "line 2 has 3 cells",
        f"{first},": "has no answers",
    }.items():
        bad.write_text(f"row_id,fits\n{body}\n")
        with pytest.raises(InvalidInputError, match=rf"bad\.csv.*{message}"):
            read_sheets(folder / "key.json", [bad])
    with pytest.raises(InvalidInputError, match="given twice"):
        read_sheets(folder / "key.json", [bad, bad])
    with pytest.raises(InvalidInputError, match="not the key"):
        read_sheets(bad, [bad])


def test_the_commands_export_and_score_any_graph(sample_graph, folder, capsys):
    export(sample_graph, folder, 3, True)
    summary = json.loads(capsys.readouterr().out)
    header, *rows = sheet_rows(folder)
    assert summary["rows"] == len(rows) > 0
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:3], "yes"] for row in rows)])
    score(folder, [folder / "a.csv"], True)
    assert json.loads(capsys.readouterr().out)["tables"][0]["rows"][-1]["accuracy"] == 1
    score(folder, [folder / "a.csv"], False)
    assert "Overall" in capsys.readouterr().out
