import json
import zipfile

import openpyxl
import pytest

import aspectkg
from aspectkg.errors import InvalidInputError
from aspectkg.jobs import JobRequest
from aspectkg.mappings import FieldMapping, read_mapping
from aspectkg.uploads import send_files
from benchmarks.data import DATA
from tests.collection.support import EX, HEADER, MAPPING, ROWS, load, values, write_collection
from tests.graph.support import contents, image_id, picture
from tests.support import needs_data

PLAIN = MAPPING.model_copy(update={"roll_up": {}})


def saved_in_every_way(folder):
    spaced = [row for each in ROWS for row in (each, [], [""] * 5)]
    yield write_collection(folder, name="semicolons.csv", delimiter=";")
    yield write_collection(folder, name="marked.csv", encoding="utf-8-sig", lineterminator="\r\n")
    yield write_collection(folder, spaced, "titled.tsv", "Textiles, 1902\n\n", delimiter="\t")
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Objects")
    for row in (["Textiles"], [], HEADER, *spaced):
        sheet.append([int(cell) if cell.isdigit() else cell or None for cell in row])
    sheet["A4"].number_format = "000"
    sheet["B13"].data_type = "s"
    book.save(folder / "book.xlsx")
    yield folder / "book.xlsx"
    objects = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    (folder / "a.json").write_text(json.dumps(objects, indent=1), "utf-8-sig")
    yield folder / "a.json"
    (folder / "a.jsonl").write_text("\r\n\r\n".join(map(json.dumps, objects)))
    yield folder / "a.jsonl"


def test_the_same_records_give_the_same_graph_however_they_are_saved(graph, tmp_path, tiny):
    load(graph, write_collection(tmp_path))
    assert graph.entity("museum:2").text == "Bought in 1902\nA fragment of green velvet"
    expected = contents(graph), graph.attributes()
    for file in saved_in_every_way(tmp_path):
        assert load(graph, file).counts.unchanged == 4, file.name
        with aspectkg.open_graph(f"{file}.graph", create=True, settings=tiny) as other:
            load(other, file)
            assert (contents(other), other.attributes()) == expected, file.name


def test_a_record_is_the_same_whether_it_was_added_or_updated(graph, tmp_path):
    load(graph, write_collection(tmp_path))
    expected = contents(graph), graph.attributes()
    other = write_collection(
        tmp_path, [[row[0], "Old", "Old", "", "satin"] for row in ROWS], "b.csv"
    )
    assert load(graph, other, PLAIN.model_copy(update={"language": "es"})).counts.updated == 4
    assert load(graph, tmp_path / "objects.csv").counts.updated == 4
    assert (contents(graph), graph.attributes()) == expected


def test_values_are_matched_and_the_others_kept_and_reported(graph, tmp_path):
    rows = [["1", "", "", "", "terciopelo; Plush; damaske; Satin; lace"]]
    job = load(graph, write_collection(tmp_path, rows), PLAIN)
    assert [(a.value, a.uri, a.stated) for a in graph.attributes().attributes] == [
        ("Damask", f"{EX}damask", "damaske"),
        ("Satin", "", "Satin"),
        ("Velvet", f"{EX}velvet", "terciopelo; Plush"),
        ("lace", "", "lace"),
    ]
    messages = {problem.item: problem.message for problem in job.problems}
    assert f"{EX}fabric or {EX}weave" in messages["technique: Satin"]
    assert "No concept" in messages["technique: lace"]


def test_two_collections_never_mix(graph, tmp_path):
    file = write_collection(tmp_path)
    load(graph, file)
    assert load(graph, file, MAPPING.model_copy(update={"collection": "abbey"})).counts.added == 4
    graph.remove("museum:001")
    assert values(graph, "Cope") == [("001", "velvet", "curator")]
    assert [c.records for c in graph.collections().collections] == [4, 3]
    assert len(graph.images("abbey:001").images) == 2
    for name in ("a:b", "en.wikipedia.org", "Records", ""):
        with pytest.raises(InvalidInputError, match="collection"):
            read_mapping(None, {"collection": name})


def test_a_folder_of_crawled_records(graph, tmp_path):
    write_collection(tmp_path)
    fields = [{"label": "Title", "value": "Cope"}, {"label": "Made of", "values": ["silk", "gold"]}]
    record = {"id": 7, "fields": fields, "images": [{"file": "1.png"}, {"file": "2.png"}]}
    (tmp_path / "objects.csv").unlink()
    (tmp_path / "7.json").write_text(json.dumps(record))
    (tmp_path / "8.json").write_text("{")
    mapping = FieldMapping(
        collection="c",
        name="fields.Title",
        descriptions="fields.Notes",
        images="images.file",
        image_folder="photos",
        licence="CC0",
        properties={"material": "fields.made_of"},
    )
    job = graph.load(tmp_path, mapping)
    assert [p.item for p in job.problems] == [str(tmp_path / "8.json"), "fields.Notes"]
    assert values(graph, "Cope") == [("7", "gold", "curator"), ("7", "silk", "curator")]
    assert [image.licence for image in graph.images("c:7").images] == ["CC0", "CC0"]


def test_pictures_come_only_from_beneath_the_files_folder(graph, tmp_path):
    (tmp_path / "private.png").write_bytes(picture(9))
    named = f"../private.png|{tmp_path}/private.png|link.png|terms.ttl|photos/1.png"
    file = write_collection(tmp_path / "in", [["1", "", "", named, "velvet"]])
    (tmp_path / "in" / "link.png").symlink_to(tmp_path / "private.png")
    reasons = [p.reason for p in load(graph, file).problems if p.kind == "image"]
    assert reasons == ["outside", "outside", "outside", "unsupported"]
    assert [image.id for image in graph.images("museum:1").images] == [image_id(1)]
    sent = send_files(graph, JobRequest(kind="build", sources=[str(file)], mapping=PLAIN))
    with zipfile.ZipFile(tmp_path / "graph/blobs/uploads" / f"{sent.upload}.zip") as upload:
        assert [n.partition("/")[2] for n in upload.namelist()] == ["objects.csv", "photos/1.png"]


def test_bad_input_is_named_and_loses_nothing(graph, tmp_path):
    file = write_collection(tmp_path)
    load(graph, file)
    before = contents(graph), graph.attributes()

    def problem(*arguments):
        job = load(graph, *arguments)
        assert not job.ok
        return job.problems[0].message

    assert 'no column "Nmae"' in problem(file, MAPPING.model_copy(update={"name": ["Nmae"]}))
    typo = MAPPING.model_copy(update={"roll_up": {"technique": ["velvt"]}})
    assert "no concept 'velvt'" in problem(file, typo)
    (tmp_path / "cut.csv").write_text(",".join(HEADER) + '\n2,Other,,,\n3,"open\n4,x,,,\n')
    assert "not closed" in problem(tmp_path / "cut.csv")
    (tmp_path / "terms.ttl").write_text("not turtle")
    assert "not valid Turtle" in problem(file)
    assert (contents(graph), graph.attributes()) == before

    rows = [["", "No id"], ["x" * 2000, "Long"], ["9", *"abcdef"], ["5", "Good"]]
    job = graph.load(write_collection(tmp_path, rows), FieldMapping(collection="c", id="Inv. no"))
    assert (job.ok, job.counts.added, job.counts.problem) == (True, 1, 3)


@needs_data
def test_real_records(graph):
    silk = DATA / "silk"
    mapping = FieldMapping(
        collection="silk",
        id="obj",
        descriptions="text",
        properties={"material": "material_group"},
    )
    terms = silk / "thesaurus" / "thesaurus.ttl"
    job = graph.load(silk / "unmerged" / "en_material.csv", mapping, thesaurus=terms)
    assert 200 < job.counts.added < 599
    assert job.problems == []
    assert all(found.uri for found in graph.iter_attributes())
    crawled = FieldMapping(collection="risd", properties={"material": "fields.Materials"})
    graph.load(silk / "crawled", crawled)
    assert values(graph, "risd:758211") == [("758211", "silk", "curator")]
