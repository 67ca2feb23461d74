"""The path that a GPU takes, run on the CPU and held to Pillow's."""

import io
import random

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from skimage import data
from torchvision.io import decode_jpeg

from aspectkg.settings import Settings
from aspectkg_embedding.gpu import encoder
from aspectkg_embedding.gpu.encoder import GpuImageEncoder
from aspectkg_embedding.images import ImageEncoder
from aspectkg_embedding.loading import open_model
from tests.embedding.support import cosines, photographs, saved

pytestmark = pytest.mark.filterwarnings(
    "ignore:The image decoding and encoding", "ignore:::PIL.TiffImagePlugin"
)

CPU, CAT = torch.device("cpu"), Image.fromarray(data.chelsea())
SETTINGS = Settings(device="cpu", max_image_pixels=200_000, max_image_bytes=100_000)


def jpeg(size=(91, 67), orientation=None, mode="RGB", **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    return saved(CAT.resize(size).convert(mode), "JPEG", **options)


ORDINARY = [
    *(jpeg((60 + 9 * turn, 131 - 9 * turn), turn) for turn in range(1, 9)),
    jpeg(subsampling="4:4:4", optimize=True),
    jpeg(subsampling="4:2:2", restart_marker_blocks=3),
    jpeg(mode="L"),
    jpeg((450, 300)) + b"a trailer \xff\xc4",
    jpeg(xmp=b'<x tiff:Orientation="6"/>'),
]
UNUSUAL = [
    jpeg(progressive=True),
    jpeg(mode="CMYK"),
    jpeg(keep_rgb=True),
    jpeg((9, 9)),
    jpeg((900, 50)),
    saved(CAT.resize((64, 64))),
]
REFUSED = [b"", b"junk", jpeg()[:-200], jpeg()[:100], jpeg((500, 500)), jpeg() + bytes(100_000)]


class Pixels:
    """A tower whose features are the framed picture."""

    def __init__(self, framing):
        self.framing = framing

    def __call__(self, pixels):
        return pixels.flatten(1) - 127.5


@pytest.fixture(scope="module")
def clip():
    return open_model(SETTINGS).image_tower()


@pytest.fixture
def tower(clip):
    return Pixels(clip.framing.model_copy(update={"size": (32, 32)}))


def on_gpu_path(tower, monkeypatch, decode=decode_jpeg):
    """The encoder, and the files that it then gives to the device's decoder."""
    decoded = []

    def recording(files, *options):
        decoded.extend(file.numpy().tobytes() for file in files)
        return decode(files, *options)

    monkeypatch.setattr(encoder, "decode_jpeg", recording)
    embed = GpuImageEncoder(tower, SETTINGS, CPU)
    decoded.clear()
    return embed, decoded


def assert_as_pillow(embed, tower, files, least=0.9999):
    result, expected = embed(files), ImageEncoder(tower, SETTINGS)(files)
    assert result.outcomes == expected.outcomes
    assert cosines(result.vectors, expected.vectors).min() >= least


def repeating_colour(files, *_):
    """As nvJPEG decodes 4:2:0. At half the size, libjpeg gives the stored colour samples."""

    def planes(file, reduction):
        image = Image.open(io.BytesIO(file.numpy().tobytes()))
        image.draft("YCbCr", (image.width // reduction, image.height // reduction))
        return np.atleast_3d(image).astype(np.float32)

    for file in files:
        luma = planes(file, 1)[..., 0]
        colour = planes(file, 2).repeat(2, 0).repeat(2, 1)[: luma.shape[0], : luma.shape[1]] - 128
        blue, red = colour[..., -1 if colour.shape[2] == 1 else 1], colour[..., -1]
        rgb = [luma + 1.402 * red, luma - 0.344136 * blue - 0.714136 * red, luma + 1.772 * blue]
        yield torch.from_numpy(np.stack(rgb).round().clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    "framing",
    [{}, {"size": (32, 48)}, {"resize_mode": "squash", "interpolation": "bilinear"}],
    ids=["square", "oblong", "squashed"],
)
def test_ordinary_jpegs_skip_pillow_and_every_file_ends_as_with_it(tower, monkeypatch, framing):
    tower.framing = tower.framing.model_copy(update=framing)
    monkeypatch.setattr(encoder, "_MODEL_PIXELS", 20_000)
    monkeypatch.setattr(encoder, "_DECODED_PIXELS", 50_000)
    monkeypatch.setattr(encoder, "_FRAMING_PIXELS", 30_000)
    embed, decoded = on_gpu_path(tower, monkeypatch)
    files = ORDINARY + UNUSUAL + REFUSED
    assert_as_pillow(embed, tower, random.Random(0).sample(files, len(files)))
    assert sorted(decoded) == sorted(ORDINARY)
    assert not len(embed(REFUSED * 2).vectors)


def test_a_model_that_pads_is_left_to_pillow(tower, monkeypatch):
    tower.framing = tower.framing.model_copy(update={"resize_mode": "longest"})
    embed, decoded = on_gpu_path(tower, monkeypatch)
    assert_as_pillow(embed, tower, ORDINARY)
    assert not decoded


def test_a_damaged_file_is_refused_whenever_pillow_refuses_it(tower, monkeypatch):
    def forgiving(files, *_):
        """Never fails, so only the checks before it can refuse a file."""
        headers = [encoder.jpegs.read_header(file.numpy().tobytes()) for file in files]
        return [torch.zeros(3, each.height, each.width, dtype=torch.uint8) for each in headers]

    embed, _ = on_gpu_path(tower, monkeypatch)
    monkeypatch.setattr(encoder, "decode_jpeg", forgiving)
    chance, files = random.Random(0), []
    for _ in range(800):
        file = bytearray(chance.choice(ORDINARY[:11]))
        at = chance.randrange(chance.choice([200, len(file)]))
        file[at : at + chance.choice([0, 1, 1, 1, 40])] = [chance.choice([0, 255, at % 256])]
        files.append(bytes(file))
    assert embed(files).outcomes == ImageEncoder(tower, SETTINGS)(files).outcomes


def test_a_batch_that_the_device_fails_on_loses_nothing(tower, monkeypatch, caplog):
    def failing(files, *options):
        if len(files) > 1:
            raise RuntimeError("Failed to decode batch: 6")
        return decode_jpeg(files, *options)

    embed, _ = on_gpu_path(tower, monkeypatch, failing)
    assert_as_pillow(embed, tower, ORDINARY + REFUSED)
    assert "Failed to decode batch" in caplog.text


def test_a_decoder_that_repeats_colour_samples_gives_the_same_vectors(clip, monkeypatch):
    embed, decoded = on_gpu_path(clip, monkeypatch, lambda files, *_: list(repeating_colour(files)))
    small = [Image.open(io.BytesIO(file)).resize((301, 230)) for file in photographs()]
    files = [saved(image, "JPEG") for image in small]
    # That stand-in is wrong for every other sampling, which the encoder must notice.
    assert_as_pillow(embed, clip, [*files, *[jpeg((224, 224), subsampling="4:4:4")] * 3], 0.995)
    assert sorted(decoded) == sorted(files)
