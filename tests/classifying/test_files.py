import csv
import sys

import pytest

from aspectkg.classifying import Described, Scheme
from aspectkg.errors import InvalidInputError
from aspectkg.formats.spreadsheets import write_table
from aspectkg_cli.main import main
from aspectkg_enrichment.attributes.studies import groups
from tests.classifying.pottery import EXPECTED, LABELS, TEXTS, best

ROWS = [[f"00{number}", text] for number, text in enumerate(TEXTS)]


@pytest.fixture
def command(server, thesaurus, monkeypatch, capsys):
    """In this process and against the server, which loads the model once for all."""

    def run(*arguments, status=0):
        common = ["--labels", ",".join(LABELS), "--thesaurus", thesaurus, "--url", server.url]
        monkeypatch.setattr(sys, "argv", ["aspectkg", *map(str, [*arguments, *common])])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = "".join(capsys.readouterr())
        assert ended.value.code == status, printed
        return printed

    return run


@pytest.fixture
def classified(command, tmp_path):
    def run(file):
        command("classify", file, "--text-column", "note", "--out", tmp_path / "out.csv")
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as written:
            return list(csv.reader(written))

    return run


def test_a_file_gives_the_same_however_it_was_saved(classified, tmp_path):
    for name in ("clean.csv", "book.xlsx"):
        write_table(tmp_path / name, ["id", "Note"], ROWS)
    lines = ["Pots, 2020", "", "id;Note", *(";".join(row) + "\r\n;" for row in ROWS)]
    (tmp_path / "messy.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    header, *rows = clean = classified(tmp_path / "clean.csv")
    assert header == ["id", "Note", "predicted", "confidence", "evidence"]
    assert ([row[:2] for row in rows], [row[2] for row in rows]) == (ROWS, EXPECTED)
    assert rows[0][4].startswith("bone china (thesaurus: bone china > name of > Porcelain)")
    assert classified(tmp_path / "messy.csv") == classified(tmp_path / "book.xlsx") == clean


def test_nothing_of_the_users_is_lost_or_run(classified, command, tmp_path):
    file = tmp_path / "in.csv"
    lines = ["note,predicted", "=glass(),mine", "porcelain,a,stray", "porcelain"]
    file.write_text("\n".join([*lines, '"Ming" vase,kept', "glass,-0.5", "glass,-1+1"]))
    header, *rows = classified(file)
    assert header[:4] == ["note", "predicted", "", "predicted_2"]
    assert [row[:4] for row in rows] == [
        ["'=glass()", "mine", "", "glass"],
        ["porcelain", "a", "stray", ""],
        ["porcelain", "", "", "porcelain"],
        ["Ming vase", "kept", "", ""],
        ["glass", "-0.5", "", "glass"],
        ["glass", "'-1+1", "", "glass"],
    ]
    assert 'no column "text"' in command("classify", file, "--out", tmp_path / "o.csv", status=1)


def test_a_file_is_written_over_only_if_that_loses_nothing(command, tmp_path):
    plain, titled, book = (tmp_path / name for name in ("a.tsv", "b.csv", "c.xlsx"))
    plain.write_text("id\ttext\n1\tglass, blue\n")
    command("classify", plain, "--out", plain)
    header, row = (line.split("\t") for line in plain.read_text().splitlines())
    assert (header[:3], row[:3]) == (["id", "text", "predicted"], ["1", "glass, blue", "glass"])
    titled.write_text("Our pots\ntext\nglass\n")
    write_table(book, ["text"], [["glass"]])
    for file in (titled, book):
        before = file.read_bytes()
        assert "would lose" in command("classify", file, "--out", file, status=1)
        assert file.read_bytes() == before


def test_a_single_column_keeps_its_empty_texts_and_its_commas(classified, tmp_path):
    (tmp_path / "in.csv").write_text('note\nglass, blue\n""\n\n"porcelain, white"\n')
    rows = [row[:2] for row in classified(tmp_path / "in.csv")[1:]]
    assert rows == [["glass, blue", "glass"], ["", ""], ["porcelain, white", "porcelain"]]


def test_evaluate_prints_baselines_classes_and_confusion(command, tmp_path):
    truth = ["porcelain", "earthenware", "glass", "glass"]
    write_table(tmp_path / "in.csv", ["text", "kind"], zip(TEXTS, truth, strict=True))
    options = ["--task", "attributes", "--dataset", tmp_path / "in.csv", "--label-column", "kind"]
    lines = [" ".join(line.split()) for line in command("evaluate", *options).splitlines()]
    assert "zero-shot 0.889 0.750 1.000 0.750" in lines
    assert "majority 0.222 0.500 0.500 1.000" in lines
    assert "keyword 0.222 0.250 1.000 0.250" in lines
    assert {"glass 2 1.000 0.500 0.667", "glass 0 1 0 1"} <= set(lines)


def test_a_head_is_used_only_if_it_wins(blank, tmp_path):
    def train(labels, words, **options):
        pairs = list(zip(words, labels, strict=True))
        rows = [[f"{word}, number {n}", label] for n in range(20) for word, label in pairs]
        write_table(tmp_path / "in.csv", ["text", "room"], rows)
        scheme = Scheme(labels=labels, **options)
        return blank.study_attribute("room", scheme, tmp_path / "in.csv", train=True).report.adopted

    rooms, texts = ["room 4", "room 9"], ["a steel sword", "a linen blouse"]
    assert best(blank.classify(texts, rooms)) == ["", ""]
    assert train(rooms, ["an iron sword", "a linen shirt"])
    assert best(blank.classify([*texts, ""], rooms[::-1])) == [*rooms, ""]
    assert not train(["sword", "shirt"], ["an iron sword", "a linen shirt"])
    # The head in use gets these right too, and then the curator corrects the labels.
    assert not train(rooms, ["a steel sword", "a linen blouse"])
    assert train(rooms, ["a linen shirt", "an iron sword"])
    assert best(blank.classify(texts, rooms)) == rooms[::-1]
    with pytest.raises(InvalidInputError, match="nothing to train"):
        train(rooms, texts, method="paper")


def test_records_that_share_a_text_stay_in_one_fold():
    texts = [["a"], ["b"], ["c"], ["A ", "d"], ["d", "b"], ["e", ""], ["f", ""]]
    found = groups([Described(texts=own) for own in texts])
    assert [found.index(group) for group in found] == [0, 0, 2, 0, 0, 5, 6]


def test_the_graphs_own_values_are_examples(blank, scheme, tmp_path):
    values = ["Porcelain", "earthenware", "", "stone"]
    rows = [[*row, value] for row, value in zip(ROWS, values, strict=True)]
    write_table(tmp_path / "in.csv", ["id", "note", "kind"], rows)
    mapping = 'collection = "pots"\ndescriptions = "note"\nproperties.kind = "kind"'
    (tmp_path / "pots.toml").write_text(mapping)
    assert blank.load(tmp_path / "in.csv", tmp_path / "pots.toml").ok
    job = blank.study_attribute("kind", scheme)
    methods = {row["method"]: row["accuracy"] for row in job.report.tables[0].rows}
    assert (job.counts.examples, methods["zero-shot"], methods["keyword"]) == (2, 1, 0)
