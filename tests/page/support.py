"""A graph with something for every view: objects, doubtful links, predictions and hostile text."""

import json

from aspectkg.articles import Article, Placement, Section
from aspectkg.classifying import Classification, Evidence, LabelPrediction
from tests.collection.support import load, write_collection
from tests.graph.support import picture
from tests.retrieval.support import altered, opened, searched, store

HOSTILE = "<img src=x onerror=alert(1)>&\"'/#?"
SCRIPT = "javascript:alert(1)"
SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" width="90" height="60" onload="alert(1)">
<circle cx="45" cy="30" r="25" fill="teal"/></svg>"""


def add_doubts(graph, services, photos):
    """Search results for a launch: one that is foreign, one of another aspect, and a poor one."""
    files = {"hidden": ("coffee.png", 0), "moved": ("hubble_deep_field.jpg", 0.5)}
    files["editor's"] = ("rocket.jpg", 0.5)
    put = services.blobs.put_image
    found = {name: put(altered((photos / f).read_bytes(), cut)) for name, (f, cut) in files.items()}
    found["low"] = put(picture(7))
    launches = [searched(found["hidden"]), searched(found["moved"]), searched(found["editor's"])]
    launches.append(Placement(file="own", location="", image_id=found["editor's"]))
    for placement, caption in zip(launches, ("Morning", "Somewhere", "", ""), strict=True):
        placement.caption, placement.query = caption, "Spaceflight launch"
    # Cat's text is too short for corrections, so its link can only score low.
    poor = searched(found["low"]).model_copy(update={"caption": "Noise"})
    articles = []
    for name, aspect, images in [
        ("Spaceflight", "Launch vehicles", launches),
        ("Cat", "Diet", [poor]),
    ]:
        sections = [Section(path=[]), Section(path=[aspect], images=images)]
        more = {"site": "records", "language": "en", "part": "more"}
        articles.append(
            Article(title=name, entity_id=graph.entity(name).id, sections=sections, **more)
        )
    store(services, articles)
    graph.correct()
    return found


def add_hostile(services):
    image_id = services.blobs.put_image(SVG)
    texts = dict.fromkeys(("caption", "author", "licence", "date"), HOSTILE)
    urls = {"source_url": SCRIPT, "licence_url": SCRIPT}
    placement = Placement(file="a.svg", location="", image_id=image_id, **texts, **urls)
    sections = [
        Section(path=[], text=HOSTILE),
        Section(path=[HOSTILE], text=HOSTILE, images=[placement]),
    ]
    where = {"site": "records", "language": "en", "url": SCRIPT}
    store(services, [Article(title=HOSTILE, types=[HOSTILE], sections=sections, **where)])
    return image_id


def add_objects(graph, photos, scratch):
    boxes = [(1, [20, 15, 345, 495]), (2, [355, 0, 115, 290])]
    coco = {
        "images": [{"id": 1, "file_name": "astronaut.png", "width": 512, "height": 512}],
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "airplane"}],
        "annotations": [{"id": n, "image_id": 1, "category_id": n, "bbox": b} for n, b in boxes],
    }
    (scratch / "coco.json").write_text(json.dumps(coco))
    assert graph.detect(imports=[scratch / "coco.json", photos]).counts.instances == 2


def add_predictions(graph, services, scratch):
    assert load(graph, write_collection(scratch)).ok
    predicted = {}
    for record, label in (("museum:2", "velvet"), ("museum:3", "damask")):
        evidence = [Evidence(words=label, source="label")]
        prediction = LabelPrediction(label=label, confidence=0.9, evidence=evidence)
        predicted[graph.entity(record).id] = Classification(predictions=[prediction])
    services.attributes.put_predictions("technique", predicted)


def furnish(folder, photos, scratch):
    """Adds all of it to a copy of the sample graph, and returns the ids of its images by name."""
    with opened(folder) as (graph, services):
        hostile = add_hostile(services)
        add_predictions(graph, services, scratch)
        add_objects(graph, photos, scratch)
        astronaut = graph.images("Spaceflight", "Astronauts").images[0].id
        return add_doubts(graph, services, photos) | {"hostile": hostile, "astronaut": astronaut}
