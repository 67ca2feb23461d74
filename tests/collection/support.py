import csv

from aspectkg.classifying import Scheme
from aspectkg.mappings import FieldMapping
from tests.graph.support import image_id, picture

EX = "http://example.org/"
THESAURUS = f"""
@prefix : <{EX}> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
:velvet a skos:Concept; skos:prefLabel "Velvet"@en, "Terciopelo"@es; skos:altLabel "plush"@en;
    skos:definition "A cloth with a short, dense pile."@en; skos:related :damask .
:cisele skos:prefLabel "Ciselé velvet"@en; skos:broader :velvet .
:damask skos:prefLabel "Damask"@en-GB, "Damasco"@es; skos:hiddenLabel "damaske"@en .
:weave skos:prefLabel "Satin (weave)"@en . :fabric skos:prefLabel "Satin (fabric)"@en .
:weaves a skos:Collection; skos:prefLabel "weaves"@en; skos:member :damask, :weave .
"""
HEADER = ["Inv. no", "Title", "Notes", "Photo", "Technique"]
ROWS = [
    ["001", "Cope", "Red silk,\nmended", "photos/1.png; photos\\2.png", "CISELE VELVET"],
    ["2", "Panel", "Bought in 1902", "photos/3.png", ""],
    ["2", "Panel", "A fragment of green velvet", "", ""],
    ["3", "=Cover", 'A "damask" cloth; worn', "", ""],
    ["4", "", "", "", "Damasco | lace"],
]
MAPPING = FieldMapping(
    collection="museum",
    id="Inv. no",
    name="title",
    descriptions="notes",
    images="photo",
    properties={"technique": "Technique"},
    roll_up={"technique": ["velvet", "damask"]},
)


def write_collection(folder, rows=ROWS, name="objects.csv", before="", encoding="utf-8", **dialect):
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for seed in (1, 2, 3):
        (folder / "photos" / f"{seed}.png").write_bytes(picture(seed))
    (folder / "terms.ttl").write_text(THESAURUS)
    with (folder / name).open("w", encoding=encoding, newline="") as file:
        file.write(before)
        csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([HEADER, *rows])
    return folder / name


def load(graph, file, mapping=MAPPING):
    return graph.load(file, mapping, thesaurus=file.parent / "terms.ttl")


def values(graph, *entity, **filters):
    return [(a.record_id, a.value, a.status) for a in graph.iter_attributes(*entity, **filters)]


def review_and_reload(graph, folder):
    """A curator's whole round, which must go the same way through every interface."""
    file = write_collection(folder)
    assert load(graph, file).counts.added == 4
    assert {i.id for i in graph.images("museum:001").images} == {image_id(1), image_id(2)}
    assert graph.search(image=picture(3), types="museum", rerank=False).images[0].id == image_id(3)
    (cope,) = graph.attributes("Cope").attributes
    assert (cope.value, cope.uri, cope.stated) == ("velvet", f"{EX}velvet", "CISELE VELVET")

    scheme = Scheme(labels=["velvet", "damask"])
    assert graph.fill("Technique", scheme).counts.classified == 2
    predicted = graph.attributes(statuses=["predicted"], collection="museum").attributes
    assert [(a.record_id, a.value) for a in predicted] == [("2", "velvet"), ("3", "damask")]
    assert all(a.confidence and a.value in [e.words for e in a.evidence] for a in predicted)

    assert graph.review_attribute("museum:2", "technique", "VELVET", "accepted").decided_at
    graph.review_attribute("museum:3", "technique", "damask", "rejected")
    decided = graph.attributes(statuses=["accepted", "rejected"])
    assert load(graph, file).counts.unchanged == 4
    edited = [[*row[:2], f"{row[2]} Cleaned.", *row[3:]] for row in ROWS]
    assert load(graph, write_collection(folder / "moved", edited)).counts.updated == 4
    again = graph.fill("technique", scheme, collection="Museum")
    assert (again.counts.classified, again.counts.predicted) == (1, 0)
    assert graph.attributes(statuses=["accepted", "rejected"]) == decided
    assert decided.total == 2

    undone = graph.review_attribute("museum:3", "technique", "damask", None)
    assert (undone.status, undone.decided_at) == ("predicted", None)
    page = graph.attributes(property="technique", limit=2, offset=2)
    assert ([a.record_id for a in page.attributes], page.total, page.next_offset) == (
        ["3", "4"],
        5,
        4,
    )
    (listed,) = graph.collections().collections
    assert (listed.name, listed.records, listed.properties) == ("museum", 4, ["technique"])
