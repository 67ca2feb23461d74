"""Fine-tuning a Mask R-CNN."""

import json

import pytest
import torch
from typer.testing import CliRunner

from aspectkg.errors import InvalidInputError
from aspectkg.settings import Settings
from aspectkg_cli.main import app
from aspectkg_cli.wiring import Embedded
from aspectkg_embedding.objects import mask_rcnn
from tests.embedding.shapes import BRIEF, COLOURS, make_detector, write_shapes
from tests.embedding.test_detector import detector


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return Settings(detection_model=make_detector(tmp_path_factory.mktemp("detr")))


@pytest.mark.parametrize(("dilation", "span"), [(1, 3), (3, 7)])
def test_the_receptive_field_of_a_saved_models_pyramid(dilation, span):
    options = BRIEF.model_copy(update={"dilation": dilation})
    design = mask_rcnn.Design(options=options, categories=COLOURS, has_masks=False)
    file = mask_rcnn.to_bytes(mask_rcnn.build(design), design)
    pyramid = mask_rcnn.from_bytes(file, torch.device("cpu"))._model.backbone.fpn
    levels = {str(n): torch.ones(1, 64 << n, 11, 11, requires_grad=True) for n in range(4)}
    outputs = pyramid(levels)
    for name, level in levels.items():
        assert outputs[name].shape[2:] == (11, 11)
        (pull,) = torch.autograd.grad(outputs[name][0, 0, 5, 5], level, retain_graph=True)
        seen = pull[0].abs().sum(0).nonzero()
        assert len(seen) == 9
        assert (seen.amax(0) - seen.amin(0) + 1).tolist() == [span, span]


def test_a_short_run_lowers_the_loss_and_a_winner_is_used(tmp_path, settings):
    dataset = write_shapes(tmp_path, polygons=False)
    tuning = BRIEF.model_copy(update={"steps": 12})
    embedded = Embedded.shared(tmp_path, settings)
    with embedded.application as graph:
        report = graph.train(dataset, task="objects", fine_tuning=tuning).report
        in_use = embedded.services.detector
        curve, (before, after) = (table.rows for table in report.tables)
        assert curve[-1]["loss"] < curve[0]["loss"] / 2
        assert after["box AP"] > before["box AP"] and report.adopted
        assert in_use.detector() == report.model["file"]
        (found,) = in_use.detect([(tmp_path / "images" / "0.png").read_bytes()], 0)
    assert found.detections
    assert all(COLOURS[each.category_id] == each.category for each in found.detections)
    assert all(each.mask is None for each in found.detections)


def test_the_command_writes_a_file_that_the_setting_can_name(tmp_path, settings):
    dataset = write_shapes(tmp_path, pictures=".", count=6)
    (tmp_path / "5.png").write_bytes(b"damaged")
    dataset.write_text(dataset.read_text().replace('"0.png"', r'"C:\\shapes\\0.png"'))
    out = tmp_path / "shapes.safetensors"
    options = "--task objects --backbone resnet18 --no-pretrained --image-size 64 --steps 1 --json"
    paths = ["--dataset", dataset, "--graph", tmp_path / "graph", "--out", out]
    result = CliRunner().invoke(
        app,
        ["train", *options.split(), *map(str, paths)],
        env={"ASPECTKG_DETECTION_MODEL": settings.detection_model},
        catch_exceptions=False,
    )
    job = json.loads(result.stdout)
    assert [problem["item"] for problem in job["problems"]] == ["5.png"]
    named = detector(Settings(detection_model=str(out)))
    (found,) = named.detect([(tmp_path / "0.png").read_bytes()], 0)
    assert {(each.mask.width, each.mask.height) for each in found.detections if each.mask} == {
        (64, 64)
    }


def test_a_model_that_does_not_win_is_kept_but_not_used(tmp_path, settings):
    dataset = write_shapes(tmp_path, count=5, polygons=False)
    data = json.loads(dataset.read_text())
    # Each picture has a category of its own, so the held-back one can't be learnt.
    for number, annotation in enumerate(data["annotations"]):
        annotation["category"] = f"kind {number}"
    dataset.write_text(json.dumps(data))
    (tmp_path / "graph").mkdir()
    embedded = Embedded.shared(tmp_path / "graph", settings)
    with embedded.application as graph:
        report = graph.train(dataset, task="objects", fine_tuning=BRIEF).report
        assert report.adopted is False
        assert embedded.services.detector.detector() == settings.detection_model
    kept = Settings(detection_model=report.model["file"])
    embedded = Embedded.shared(tmp_path / "graph", kept)
    with embedded.application:
        (found,) = embedded.services.detector.detect([(tmp_path / "images/0.png").read_bytes()], 0)
    assert found.detections[0].category.startswith("kind")


def test_too_few_pictures_are_refused_with_the_cause(sample_graph, tmp_path):
    dataset = write_shapes(tmp_path, count=3)
    with pytest.raises(InvalidInputError, match=r"needs 5 .* found 3"):
        sample_graph.train(dataset, task="objects", fine_tuning=BRIEF)
