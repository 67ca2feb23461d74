import json
import shutil

import pytest
from pycocotools.coco import COCO

import aspectkg
from aspectkg.errors import InvalidInputError
from aspectkg.formats.coco_export import write_instances
from aspectkg.objects import CROPS
from aspectkg_cli import backups
from benchmarks.data import DATA
from tests.graph.support import image_id, picture, write_records
from tests.objects.support import RESULTS, entry, farm, write_json
from tests.support import make_model, needs_data, run_json


def crops(graph):
    services = graph._services
    return {name for name, _ in services.vectors.entries(services.metadata.spaces()[CROPS])}


def listed(graph):
    return {each.id for image in graph.all_instances().images for each in image.instances}


def test_instances_and_their_crops_go_with_their_image(graph, tmp_path):
    farm(graph, tmp_path)
    assert crops(graph) == listed(graph) and len(crops(graph)) == 10
    graph.remove_image(image_id(1))
    assert crops(graph) == listed(graph) and len(crops(graph)) == 6
    graph.detect(imports=write_json(tmp_path / "again.json", [entry(3, "cow")]))
    assert crops(graph) == listed(graph) and len(crops(graph)) == 4
    graph.remove("Farm")
    assert crops(graph) == listed(graph) and len(crops(graph)) == 1
    assert [category.name for category in graph.categories().categories] == ["cat"]
    assert graph.check().ok


def test_a_rejected_image_is_in_no_answer(graph, tmp_path):
    farm(graph, tmp_path)
    graph.review("Farm", image_id(2), "rejected")
    horse = graph.instances(image_id(1)).instances[2]
    assert graph.related(horse.id).instances == []
    assert len(graph.search(objects="horse").images) == 1


def test_check_reembed_and_backup_know_the_crops(graph, tmp_path, tiny):
    farm(graph, tmp_path)
    ids, services = listed(graph), graph._services
    space, lost = services.metadata.spaces()[CROPS], min(ids)
    services.vectors.upsert(space, ["ab" * 16], services.vectors.get(space, [lost])[lost][None])
    services.vectors.delete(space, [lost])
    assert {p.reason for p in graph.check().problems} == {"stray_vector", "missing_crop"}
    assert graph.check(repair=True).ok and crops(graph) == ids
    graph.close()

    other = tiny.model_copy(update={"image_model": make_model(tmp_path / "model", seed=1)})
    with aspectkg.open_graph(tmp_path / "graph", settings=other) as changed:
        assert changed.reembed().ok
    source = backups.embedded(tmp_path / "graph", other)
    backups.copy_graph(source, backups.new_folder(tmp_path / "copy"))
    with aspectkg.open_graph(tmp_path / "copy") as copy:
        assert copy._services.metadata.spaces()[CROPS].model == other.image_model
        assert crops(copy) == ids and copy.check().ok
        assert copy.categories().categories[0].instances == 5


def test_an_import_matches_by_number_or_bytes_and_reports_the_rest(graph, tmp_path):
    by_number = {"image_id": 5, "category_id": 19, "bbox": [1, 1, 5, 5], "score": 0.9}
    wrong_size = entry(2, "cow", segmentation={"size": [2, 2], "counts": [4]})
    job = farm(graph, tmp_path, [by_number, entry(9, "cow"), "junk", RESULTS[0]])
    assert (job.counts.examined, job.counts.problem) == (2, 2)
    assert graph.instances(image_id(5)).instances[0].category == "horse"

    (tmp_path / "renamed").mkdir()
    (tmp_path / "renamed/9.png").write_bytes(picture(2))
    graph.detect(imports=[tmp_path / "results.json", tmp_path / "renamed"])
    before = graph.instances(image_id(2))
    assert before.instances[0].category == "cow"
    for bad in (wrong_size, entry(2, "cow", score=9)):
        with pytest.raises(InvalidInputError, match="Nothing could be imported"):
            graph.detect(imports=write_json(tmp_path / "bad.json", [bad]))
    assert graph.instances(image_id(2)) == before


def test_detecting_does_each_image_once_and_spares_imports(own_folder, tmp_path):
    with aspectkg.open_graph(own_folder) as graph:
        with pytest.raises(InvalidInputError, match="aspectkg detect"):
            graph.search(objects="a cat")
        mine = [entry(0, "mug") | {"file_name": "coffee.png"}]
        graph.detect(imports=write_json(tmp_path / "mine.json", mine))
        assert [graph.detect(["Cat", "Coffee"]).counts.examined for _ in range(2)] == [1, 0]
        assert graph.search(objects="a cat").images[0].links[0].entity_name == "Cat"
        assert graph.search(objects="a mug").images[0].links[0].entity_name == "Coffee"


def test_a_folder_gives_coco_results(sample, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(sample.parent / "chelsea.png", tmp_path / "in/000042.png")
    (tmp_path / "in/broken.jpg").write_text("no picture")
    done = run_json("detect", tmp_path / "in", "--out", tmp_path / "out.json")
    assert [problem["item"] for problem in done["problems"]] == ["broken.jpg"]
    best = json.loads((tmp_path / "out.json").read_text())[0]
    assert (best["image_id"], best["file_name"], best["category_id"]) == (42, "000042.png", 17)


@needs_data
def test_cocos_masks_survive_an_import_and_an_export(graph, tmp_path):
    folder = shutil.copytree(DATA / "coco/images", tmp_path / "images")
    record = {"name": "COCO", "images": [{"path": path.name} for path in folder.iterdir()]}
    graph.build(write_records(folder / "coco.jsonl", record))
    assert graph.detect(imports=DATA / "coco/instances.json").counts.problem == 0
    assert write_instances(graph, tmp_path / "out.json") == (106, 903)

    def content(file):
        data = COCO(file)
        keys = ("image_id", "category_id", "iscrowd", "bbox")
        masks = ((a, data.annToRLE(a)["counts"]) for a in data.anns.values())
        return sorted(
            ([a[key] for key in keys], m if isinstance(m, str) else m.decode()) for a, m in masks
        )

    assert content(tmp_path / "out.json") == content(DATA / "coco/instances.json")


def test_one_image_under_two_names_is_not_counted_twice(graph, tmp_path):
    def categories(seed):
        return [each.category for each in graph.instances(image_id(seed)).instances]

    def named(name, category):
        return entry(0, category) | {"file_name": name}

    copies = [named("a/1.png", "cat"), named("b/1.png", "cat")]
    rivals = [named("a/2.png", "cat"), named("b/2.png", "dog")]
    job = farm(graph, tmp_path, [*copies, *rivals, named("other/3.png", "dog"), entry(3, "cow")])
    assert [categories(seed) for seed in (1, 2, 3)] == [["cat"], [], ["cow"]]
    assert {problem.item for problem in job.problems} == {"a/2.png", "b/2.png", "other/3.png"}


def test_a_picture_of_another_size_than_its_annotations_is_not_scored(own_folder, sample, tmp_path):
    (tmp_path / "images").mkdir()
    images = []
    for number, (width, height) in enumerate([(451, 300), (300, 451)]):
        shutil.copy(sample.parent / "chelsea.png", tmp_path / f"images/{number}.png")
        images.append(
            {"id": number, "file_name": f"{number}.png", "width": width, "height": height}
        )
    cats = [entry(number, "cat") | {"image_id": number} for number in (0, 1)]
    file = write_json(tmp_path / "truth.json", {"images": images, "annotations": cats})
    with aspectkg.open_graph(own_folder) as graph:
        job = graph.evaluate(file, task="objects")
    assert job.report.tables[0].rows[0]["images"] == 1
    assert "300 x 451" in job.problems[0].message
