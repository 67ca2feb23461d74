"""The detector's interface, over each kind of model."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data as photographs

from aspectkg import context
from aspectkg.categories import coco_categories
from aspectkg.detecting import Box
from aspectkg.errors import DeadlineError, ModelError, OverloadedError
from aspectkg.formats import masks
from aspectkg.settings import Settings
from aspectkg_embedding.objects.pretrained import categories_of
from aspectkg_embedding.objects.service import DetectorService
from aspectkg_embedding.service import EmbeddingService
from tests.embedding.shapes import make_detector


def saved(image, **options):
    file = io.BytesIO()
    image.save(file, "PNG", **options)
    return file.getvalue()


def detector(settings):
    return DetectorService(EmbeddingService(settings), settings)


def corners(box):
    return [box.x, box.y, box.x + box.width, box.y + box.height]


CAT = Image.fromarray(photographs.chelsea())


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return detector(Settings(detection_model=make_detector(tmp_path_factory.mktemp("detr"))))


def test_the_default_model_finds_what_it_does_in_fp32():
    wide = saved(ImageOps.pad(CAT, (1333, 300)))
    quick, exact = (
        detector(Settings(precision=precision)).detect([wide], 0.9)[0].detections[0]
        for precision in ("auto", "fp32")
    )
    assert (quick.category, quick.category_id, quick.mask) == ("cat", 17, None)
    assert quick.confidence == pytest.approx(exact.confidence, abs=0.02)
    assert corners(quick.box) == pytest.approx(corners(exact.box), abs=10)
    # The photograph lies from 441 to 892, and the cat fills most of it.
    assert 420 < quick.box.x < quick.box.x + quick.box.width < 910 and quick.box.width > 300


def test_outcomes_keep_their_order_past_bad_and_odd_pictures(small):
    sizes = [(1, 1), (3000, 1), (3, 500), (2400, 1700)]
    files = [saved(Image.new("RGB", size, "teal")) for size in sizes]
    broken, *found = small.detect([b"no picture", *files], 0)
    assert "damaged" in broken.message
    for (width, height), each in zip(sizes, found, strict=True):
        assert (each.image.width, each.image.height) == (width, height)
        assert len(each.detections) == 5
        for detection in each.detections:
            left, top, right, bottom = corners(detection.box)
            assert 0 <= left < right <= width + 0.01 and 0 <= top < bottom <= height + 0.01
    assert small.detect(files[:1], 1)[0].detections == []


def test_boxes_are_in_the_upright_picture(small):
    exif = Image.Exif()
    exif[274] = 6
    sideways = saved(CAT.transpose(Image.Transpose.ROTATE_90), exif=exif)
    turned, upright = small.detect([sideways, saved(CAT)], 0)
    assert turned == upright


@pytest.mark.parametrize(
    "kind",
    [
        "DetrForSegmentation",
        "MaskFormerForInstanceSegmentation",
        "Mask2FormerForUniversalSegmentation",
    ],
)
def test_a_segmenter_gives_masks_at_full_size(tmp_path, kind):
    (found,) = detector(Settings(detection_model=make_detector(tmp_path, kind))).detect(
        [saved(CAT)], 0
    )
    assert found.detections
    for each in found.detections:
        assert each.category == ["cup", "saucer"][each.category_id]
        assert masks.from_runs(each.mask.counts, *CAT.size) == each.mask
        assert each.box == masks.bounds(each.mask)


def test_a_coco_model_that_counts_from_zero_gives_cocos_ids():
    names = [each.name for each in sorted(coco_categories().values())]
    categories = categories_of(dict(enumerate([*names, "sky"])) | {4: "aeroplane"})
    assert (categories[4], categories[79]) == ((5, "airplane"), (90, "toothbrush"))
    assert 80 not in categories


def test_a_wrong_model_is_named_only_when_it_is_needed(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    causes = {
        tmp_path: "finds no objects",
        tmp_path / "config.json": "did not write",
        tmp_path / "gone.safetensors": "not there",
    }
    for path, cause in causes.items():
        service = detector(Settings(detection_model=str(path)))
        assert path.name in service.detector()
        with pytest.raises(ModelError, match=cause):
            service.detect([saved(CAT)], 0.5)


def test_a_crop_is_embedded_as_a_picture_of_its_own(tiny):
    boxes = [Box(x=50, y=20, width=200, height=200), Box(x=9000, y=-5, width=0, height=0)]
    vectors = detector(tiny).embed_crops(saved(CAT), boxes)
    alone = EmbeddingService(tiny).embed_images([saved(CAT.crop((50, 20, 250, 220)))])
    assert len(vectors) == 2
    np.testing.assert_allclose(vectors[0], alone.vectors[0], atol=1e-5)


def test_a_full_detector_refuses_and_then_recovers(tiny):
    waiting, release = threading.Semaphore(0), threading.Event()

    class Held(EmbeddingService):
        def embed_images(self, images):
            waiting.release()
            release.wait()
            return super().embed_images(images)

    service = DetectorService(Held(tiny), tiny)
    crop = saved(CAT), [Box(x=0, y=0, width=9, height=9)]
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(service.embed_crops, *crop) for _ in range(8)]
        try:
            assert all(waiting.acquire(timeout=60) for _ in calls)
            with pytest.raises(OverloadedError):
                service.detect([saved(CAT)], 0.5)
        finally:
            release.set()
    assert len(service.embed_crops(*crop)) == 1


def test_an_abandoned_call_stops(small):
    with context.handling() as request, pytest.raises(DeadlineError):
        request.abandoned.set()
        small.detect([saved(CAT)] * 4, 0)
