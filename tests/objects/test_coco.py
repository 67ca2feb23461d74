import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as rle

from aspectkg.errors import InvalidInputError
from aspectkg.formats import coco, masks
from tests.objects.support import LEFT, RIGHT, TRIANGLE, write_json

quick = settings(derandomize=True, max_examples=150, deadline=None)
GOOD = {"image_id": 7, "category_id": 1, "bbox": LEFT, "segmentation": TRIANGLE}


def read(folder, *entries):
    image = {"id": 7, "file_name": "a.png", "width": 120, "height": 100}
    return coco.read(write_json(folder / "a.json", {"images": [image], "annotations": entries}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"segmentation": {"size": [100, 120], "counts": [5, 2**40]}}, "don't add up"),
        ({"segmentation": {"size": [100, 120], "counts": [-5, 12005]}}, "don't add up"),
        ({"segmentation": {"size": [100, 120], "counts": "o" * 99}}, "compressed encoding"),
        ({"segmentation": {"size": [10**6, 10**6], "counts": [10**12]}}, "at most"),
        ({"segmentation": {"size": [2, 2], "counts": [4]}}, "the picture 120 x 100"),
        ({"segmentation": [[0, 0, 1e6, 0, 5, 5]]}, "far outside"),
        ({"segmentation": [[0, 0, 120, 100] * 500]}, "outline"),
        ({"segmentation": [[0, 0, 9, 0, 9, 9, 1]]}, "odd number"),
        ({"bbox": [0, 0, -1, 5]}, "negative"),
        ({"score": 7}, "score"),
        ({"score": float("nan")}, "score"),
        ({"bbox": [0, 0, float("nan"), 5]}, "bbox"),
        ({"category": "c\0t"}, "category"),
        ({"image_id": 8}, "no image '8'"),
        ({"category_id": 12}, "no name"),
    ],
)
def test_a_bad_entry_is_named_and_costs_the_others_nothing(tmp_path, change, cause):
    dataset = read(tmp_path, GOOD | change, GOOD)
    assert [len(picture.annotations) for picture in dataset.pictures] == [1]
    [problem] = dataset.problems
    assert problem.startswith("Entry 1") and cause in problem


@given(st.lists(st.booleans(), min_size=35, max_size=35))
@quick
def test_what_pycocotools_encodes_is_accepted(bits):
    packed = rle.encode(np.asfortranarray(np.array(bits, np.uint8).reshape(5, 7)))
    assert masks.area(masks.from_runs(packed["counts"].decode(), 7, 5)) == sum(bits)


@given(st.text(st.characters(min_codepoint=47, max_codepoint=57) | st.just("P"), max_size=4))
@quick
def test_any_text_is_a_whole_mask_or_refused(counts):
    try:
        mask = masks.from_runs(counts, 2, 3)
    except InvalidInputError:
        return
    assert rle.area(masks.as_coco(mask)) == masks.area(mask) <= 6


def test_scores_of_one_hit_one_miss_and_one_false_alarm(tmp_path):
    crowd = GOOD | {"bbox": [0, 80, 120, 20], "iscrowd": 1}
    truth = read(tmp_path, GOOD, GOOD | {"bbox": RIGHT}, crowd).pictures
    boxes = (LEFT, [40, 0, 9, 9], [5, 85, 9, 9])
    found = read(
        tmp_path, *(GOOD | {"bbox": b, "score": 0.9 - n / 10} for n, b in enumerate(boxes))
    )
    scores = coco.score(truth, [[a.detection for a in found.pictures[0].annotations]])
    assert (scores.precision, scores.recall, scores.ap) == (0.5, 0.5, pytest.approx(51 / 101))


@pytest.mark.parametrize(
    "lists", [{"categories": [{"id": 1, "label": "weed"}]}, {"images": [{"name": "a.png"}]}]
)
def test_unreadable_lists_are_not_replaced_by_guesses(tmp_path, lists):
    dataset = coco.read(write_json(tmp_path / "a.json", lists | {"annotations": [GOOD]}))
    assert not any(picture.annotations for picture in dataset.pictures)


def test_results_give_each_file_an_id_of_its_own(tmp_path):
    found = [read(tmp_path, GOOD).pictures[0].annotations[0].detection]
    coco.write_results(tmp_path / "out.json", [("a/1.png", found), ("b/01.png", found)])
    assert [p.id for p in coco.read(tmp_path / "out.json").pictures] == [1, "b/01.png"]


def read_images(folder, names, entries, **parts):
    images = [{"id": number, "file_name": name} for number, name in enumerate(names, 1)]
    entries = [{"category_id": 1, "bbox": LEFT} | entry for entry in entries]
    content = {"images": images, "annotations": entries, **parts}
    return coco.read(write_json(folder / "a.json", content))


def test_two_images_of_one_name_keep_their_own_objects(tmp_path):
    entries = [{"image_id": 1}, {"image_id": 2}, {"image_id": 2}, {"file_name": "a.png"}]
    dataset = read_images(tmp_path, ["a.png", "a.png"], entries)
    assert [(p.id, len(p.annotations)) for p in dataset.pictures] == [(1, 1), (2, 2)]
    assert dataset.problems == [
        "Entry 4: Several images have its `file_name`. Give its `image_id`."
    ]


def test_a_numeric_file_name_is_not_taken_for_another_images_id(tmp_path):
    dataset = read_images(tmp_path, ["2.png", "9.png"], [{"file_name": "2.png"}])
    assert [len(picture.annotations) for picture in dataset.pictures] == [1, 0]


def test_a_category_id_with_two_names_has_neither(tmp_path):
    named = [(1, "cat"), (1, "dog"), (2, " owl "), (2, "owl")]
    categories = [{"id": number, "name": name} for number, name in named]
    dataset = read_images(tmp_path, ["a.png"], [], categories=categories)
    assert dataset.categories == {2: "owl"}
    assert dataset.problems == ["Category 2: Its id is also that of 'cat'."]
