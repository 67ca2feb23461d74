import json
import shutil
from contextlib import ExitStack

import pytest

import aspectkg
from aspectkg.errors import InvalidInputError, NotFoundError
from aspectkg_gateway import objects
from tests.graph.support import ids, image_id, picture
from tests.objects.support import LEFT, RESULTS, TRIANGLE, farm, write_json
from tests.support import run_json, serving


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny):
    root = tmp_path_factory.mktemp("farm")
    with aspectkg.open_graph(root / "graph", create=True, settings=tiny) as graph:
        counts = farm(graph, root).counts
    assert (counts.examined, counts.instances, counts.problem) == (4, len(RESULTS), 0)
    return root / "graph"


@pytest.fixture(scope="module")
def graphs(folder):
    with ExitStack() as stack:
        server = stack.enter_context(serving(shutil.copytree(folder, folder.with_name("served"))))
        own = shutil.copytree(folder, folder.with_name("embedded"))
        targets = {"embedded": own, "http": server.url, "grpc": server.grpc_url}
        yield {way: stack.enter_context(aspectkg.open_graph(t)) for way, t in targets.items()}


@pytest.fixture(params=["embedded", "http", "grpc"])
def graph(request, graphs):
    return graphs[request.param]


def seeds(page):
    return sorted(seed for seed in range(1, 6) if image_id(seed) in ids(page))


def test_images_are_found_by_plain_words(graph):
    for words, wanted in {
        "two people and a horse": [1],
        "Horses": [1, 2],
        "a man, a woman": [1, 3],
        "exactly 1 person": [2],
        "people without a horse": [3],
        "no people": [4],
        "more than two persons": [],
        "picket fences": [1],
        "Q146": [4],
        "a dog": [],
    }.items():
        assert seeds(graph.search(objects=words)) == wanted, words
    assert ids(graph.search(objects="horse", limit=1)) == [image_id(2)]
    assert seeds(graph.images("Farm", "Riding", objects="2 people")) == [1]
    assert seeds(graph.search(objects="2 people", entity="Farm", aspect="Riding")) == [1]
    assert seeds(graph.search("anything", objects="horse")) == [1, 2]
    assert ids(graph.search(image=picture(1), objects="horse", rerank=False))[0] == image_id(1)
    with pytest.raises(InvalidInputError, match="'hrose' is no category") as refusal:
        graph.search(objects="two people and a hrose")
    assert refusal.value.candidates[0] == "horse"


def test_a_common_filter_gives_what_a_rare_one_does(graphs, monkeypatch):
    rare = ids(graphs["embedded"].search("anything", objects="person", limit=2))
    monkeypatch.setattr(objects, "_FEW_IMAGES", 1)
    assert ids(graphs["embedded"].search("anything", objects="person", limit=2)) == rare


def test_relations(graph):
    left, right, horse, fence = graph.instances(image_id(1)).instances

    def related(instance, relation, **page):
        return [each.confidence for each in graph.related(instance.id, relation, **page).instances]

    assert related(left, "same") == [0.795]
    assert related(left, "similar") == [0.81, 0.75]
    assert related(left, "similar", limit=1, offset=1) == [0.75]
    assert related(right, "left_of") == [0.8, 0.7]
    assert related(left, "right_of") == [0.795, 0.7]
    assert (related(left, "above"), related(horse, "below")) == ([0.7], [0.8, 0.795])
    assert related(left, "contains") == related(left, "overlaps") == [0.6]
    assert related(fence, "inside") == [0.8, 0.795, 0.7]
    assert sorted(related(left, "appearance")) == [0.75, 0.795, 0.81, 0.86]
    with pytest.raises(NotFoundError):
        graph.related("nothing")


def test_categories_and_what_occurs_with_them(graph):
    person, horse, *_, fence = graph.categories().categories
    assert (person.name, person.instances, person.images) == ("person", 5, 3)
    assert (horse.wordnet, horse.wikidata, fence.wordnet) == ("n02374451", "Q726", "")
    beside = [(c.category, c.share) for c in graph.companions("horses").companions]
    assert beside == [("person", 1), ("picket fence", 0.5)]
    assert graph.instances(image_id(5)).source == ""


def test_a_results_file_is_scored(graph, tmp_path):
    image = {"id": 1, "file_name": "1.png", "width": 120, "height": 120}
    person = {"image_id": 1, "category_id": 1, "bbox": LEFT, "segmentation": TRIANGLE}
    truth = write_json(tmp_path / "truth.json", {"images": [image], "annotations": [person]})
    results = write_json(tmp_path / "results.json", RESULTS[:2])
    box, mask = graph.evaluate([truth, results], task="objects").report.tables[0].rows
    assert (box["ap"], box["precision"], mask["ap"]) == pytest.approx((1, 0.5, 1))


def test_the_commands(folder, tmp_path):
    assert run_json("detect", "--export", tmp_path / "out.json", "--graph", folder)["images"] == 4
    assert len(json.loads((tmp_path / "out.json").read_text())["annotations"]) == len(RESULTS)
    [found] = run_json("search", "--objects", "a cat", "--graph", folder)["images"]
    assert run_json("objects", found["id"], "--graph", folder)["instances"][0]["category"] == "cat"
