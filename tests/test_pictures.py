import base64
import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from aspectkg.errors import InvalidInputError, TooLargeError, UnreadableImageError
from aspectkg.pictures import decode, is_picture, thumbnail
from aspectkg.settings import Settings
from benchmarks.data import DATA
from tests.support import needs_data

DEFAULTS = Settings()
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP", "JPEG2000"]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def noise(width=64, height=48):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def svg(body, size='width="20" height="10"', prolog=""):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"{prolog}<svg {namespaces} {size}>{body}</svg>".encode()


def centre(data, **options):
    image, _ = decode(data, DEFAULTS, **options)
    assert image.mode == "RGB"
    return image.getpixel((image.width // 2, image.height // 2))


def python(code, data=b""):
    return subprocess.run([sys.executable, "-c", code], input=data, capture_output=True)


def test_pictures_are_told_by_suffix_without_pillow():
    assert is_picture(Path("a/B.JPG"))
    assert not is_picture(Path("a.eps"))
    code = "import sys, aspectkg.pictures; print('PIL' in sys.modules)"
    assert python(code).stdout.strip() == b"False"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(noise(), format, exif=exif)
    image, info = decode(data, DEFAULTS)
    assert image.tobytes() == ImageOps.exif_transpose(Image.open(io.BytesIO(data))).tobytes()
    assert image.size == (info.width, info.height) == ((48, 64) if orientation > 4 else (64, 48))


def test_damaged_exif_is_ignored():
    data = saved(Image.new("RGB", (8, 8), WHITE), "JPEG", exif=b"Exif\0\0nonsense")
    assert centre(data) == WHITE


@pytest.mark.parametrize(
    ("image", "format", "options", "colour"),
    [
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", {}, WHITE),
        (Image.new("RGBA", (8, 8), (255, 0, 0, 128)), "PNG", {}, (255, 127, 127)),
        (Image.new("LA", (8, 8), (0, 0)), "PNG", {}, WHITE),
        (Image.new("P", (8, 8)), "GIF", {"transparency": 0}, WHITE),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", {}, RED),
        (Image.new("I;16", (8, 8), 128 * 257), "PNG", {}, (128, 128, 128)),
        (Image.new("I;16", (8, 8), 2048), "TIFF", {}, (128, 128, 128)),
        (Image.new("F", (8, 8), 0.5), "TIFF", {}, (128, 128, 128)),
        (Image.new("RGB", (8, 8), (40, 90, 200)).convert("LAB"), "TIFF", {}, (40, 90, 200)),
        (Image.new("RGB", (8, 8), RED), "JPEG", {"icc_profile": b"damaged"}, RED),
        (
            Image.new("RGB", (8, 8), RED),
            "GIF",
            {"save_all": True, "append_images": [Image.new("RGB", (8, 8), BLUE)]},
            RED,
        ),
    ],
)
def test_colours_are_those_a_person_sees(image, format, options, colour):
    assert centre(saved(image, format, **options)) == pytest.approx(colour, abs=8)


def test_a_colour_profile_is_applied_unless_declined():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    data = saved(Image.new("RGB", (8, 8), RED), "PNG", icc_profile=swapped)
    assert centre(data) == pytest.approx(BLUE, abs=2)
    assert centre(data, use_profile=False) == RED


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_reduced_picture_keeps_its_full_size_in_the_info(format):
    image, info = decode(saved(noise(900, 600), format), DEFAULTS, min_side=100)
    assert 100 <= image.height < 200
    assert (info.width, info.height, info.media_type) == (900, 600, f"image/{format.lower()}")


@pytest.mark.parametrize(("size", "expected"), [((900, 600), (90, 60)), ((1, 3000), (1, 90))])
def test_thumbnail(size, expected):
    result = Image.open(io.BytesIO(thumbnail(saved(noise(*size), "PNG"), 90, DEFAULTS)))
    assert (result.format, result.size) == ("JPEG", expected)


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_refused(format):
    data = saved(noise(), format)
    assert decode(data, DEFAULTS)[0].size == (64, 48)
    with pytest.raises(UnreadableImageError, match="damaged"):
        decode(data[: len(data) * 2 // 3], DEFAULTS)


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"", "empty"), (saved(noise(), "EPS"), "none of JPEG"), (b"<html></html>", "<html>")],
    ids=["empty", "eps", "html"],
)
def test_other_files_are_refused(data, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(data, DEFAULTS)


def test_limits_apply_before_decoding():
    header = saved(noise(), "PNG")[:100]
    with pytest.raises(TooLargeError, match="MAX_IMAGE_PIXELS"):
        decode(header, Settings(max_image_pixels=64 * 48 - 1))
    with pytest.raises(TooLargeError, match="MAX_IMAGE_BYTES"):
        decode(header, Settings(max_image_bytes=99))


def test_heif_without_its_extra_names_the_extra():
    code = (
        "import sys; sys.modules['pillow_heif'] = None; from aspectkg.pictures import *;"
        "decode(sys.stdin.buffer.read(), Settings())"
    )
    assert b"extra `heif`" in python(code, b"\0\0\0\x18ftypheic\0\0\0\0mif1heic").stderr


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(FORMATS), st.dictionaries(st.integers(0, 300), st.integers(0, 255)))
def test_a_damaged_file_gives_a_picture_or_a_clear_error(format, damage):
    data = bytearray(saved(noise(24, 16), format))
    for position, byte in damage.items():
        data[position % len(data)] = byte
    try:
        image, _ = decode(bytes(data), Settings(max_image_pixels=100_000))
    except InvalidInputError as error:
        assert str(error)
    else:
        assert image.mode == "RGB"


def test_svg_is_drawn_at_one_size_whatever_it_claims():
    body = '<rect width="100%" height="100%" fill="red"/>'
    for size in ('width="2mm" height="1mm"', 'width="2000000" height="1000000"'):
        image, info = decode(gzip.compress(svg(body, size)), DEFAULTS)
        assert (info.media_type, info.width, info.height) == ("image/svg+xml", 1024, 512)
        assert image.getpixel((500, 250)) == RED
    assert decode(svg(body, 'width="10" height="1000"'), DEFAULTS)[1].height == 1024


def test_svg_with_entities_and_inner_references():
    body = '<defs><rect id="a" width="20" height="10" fill="&c;"/></defs><use xlink:href="#a"/>'
    assert centre(svg(body, prolog='<!DOCTYPE svg [<!ENTITY c "blue">]>')) == BLUE


def test_svg_shows_embedded_pictures_but_reads_no_file(tmp_path):
    file = tmp_path / "red.png"
    Image.new("RGB", (20, 10), RED).save(file)

    def showing(reference, name="href"):
        return svg(f'<image {name}="{reference}" width="20" height="10"/>')

    def embedded(media_type, data):
        return f"data:{media_type};base64,{base64.b64encode(data).decode()}"

    assert centre(showing(embedded("image/png", file.read_bytes()))) == RED
    for data in (
        showing(file),
        showing(file, "xlink:href"),
        showing(embedded("image/svg+xml", showing(file))),
        svg(
            f'<filter id="f"><feImage href="{file}"/></filter>'
            '<rect width="20" height="10" filter="url(#f)"/>'
        ),
    ):
        assert centre(data) == WHITE
    with pytest.raises(UnreadableImageError, match="entity"):
        centre(svg("<text>&e;</text>", prolog=f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{file}">]>'))


def test_svg_that_expands_is_refused():
    with pytest.raises(TooLargeError, match="unpacks"):
        decode(gzip.compress(svg(" " * 100_000)), Settings(max_image_bytes=10_000))
    with pytest.raises(TooLargeError):
        decode(svg("<g>" * 5000 + "</g>" * 5000), DEFAULTS)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    prolog = f'<!DOCTYPE svg [<!ENTITY e0 "{"x" * 100}">{entities}]>'
    with pytest.raises(InvalidInputError):
        decode(svg("<text>&e9;</text>", prolog=prolog), DEFAULTS)


@needs_data
def test_real_odd_files():
    folder = DATA / "images-odd"
    seen = {
        path.name: decode(path.read_bytes(), DEFAULTS)[0]
        for path in folder.rglob("*")
        if is_picture(path)
    }
    assert len(seen) == 61

    def difference(a, b):
        return np.abs(np.asarray(seen[a], float) - np.asarray(seen[b], float)).mean()

    for name in ("hopper.Lab.tif", "hopper.heif", "hopper.avif", "hopper_orientation_6.webp"):
        assert difference(name, "hopper.png") < 10
    assert difference("kimono.rotate90.avif", "kimono.avif") < 10
    assert difference("Portrait_7.jpg", "Portrait_1.jpg") < 10
