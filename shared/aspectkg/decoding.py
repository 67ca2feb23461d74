"""The work behind `aspectkg.pictures.decode`."""

import io
import re
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from aspectkg import svg
from aspectkg.errors import AspectKGError, TooLargeError, UnreadableImageError
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo

# Pillow knows many more, some of which (EPS) start other programs.
FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP", "ICO", "JPEG2000"]
with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS.append("HEIF")

# Pillow warns of damaged metadata, which changes no pixel, and of sizes that are checked here.
warnings.filterwarnings("ignore", module=r"PIL\.")

_XML_OR_GZIP = re.compile(rb"(\xef\xbb\xbf)?\s*<|\xff\xfe<|\xfe\xff\x00<|\x1f\x8b")
_HEIF = re.compile(rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)", re.DOTALL)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


def decode(
    data: bytes, settings: Settings, min_side: int | None, use_profile: bool
) -> tuple[Image.Image, ImageInfo]:
    if not data:
        raise UnreadableImageError("The file is empty.")
    if len(data) > settings.max_image_bytes:
        raise TooLargeError(
            f"The picture has {len(data):,} bytes; the limit is {settings.max_image_bytes:,}"
            " (ASPECTKG_MAX_IMAGE_BYTES)."
        )
    if _XML_OR_GZIP.match(data):
        image, info = _decode_raster(_draw_svg(data, settings), settings, min_side, use_profile)
        return image, info.model_copy(update={"media_type": "image/svg+xml"})
    return _decode_raster(data, settings, min_side, use_profile)


def _draw_svg(data: bytes, settings: Settings) -> bytes:
    command = [sys.executable, "-P", svg.__file__, str(settings.max_image_bytes)]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=svg.MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise TooLargeError(f"The SVG takes more than {svg.MAX_SECONDS} s to draw.") from None
    if child.returncode == 0:
        return child.stdout
    reason = child.stderr.decode(errors="replace").strip().partition("\n")[0][:300]
    if child.returncode == svg.TOO_LARGE or child.returncode < 0:
        raise TooLargeError(f"The SVG is too large or complex to draw: {reason}")
    raise UnreadableImageError(f"The file is not a readable SVG picture: {reason}")


def _decode_raster(
    data: bytes, settings: Settings, min_side: int | None, use_profile: bool
) -> tuple[Image.Image, ImageInfo]:
    limit = settings.max_image_pixels
    too_large = f"the limit is {limit:,} pixels (ASPECTKG_MAX_IMAGE_PIXELS)."
    # Pillow's own guard stays on for frames inside a file, but must not undercut the setting.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limit // 2 + 1)
    try:
        file = Image.open(io.BytesIO(data), formats=FORMATS)
        if file.width * file.height > limit:
            raise TooLargeError(f"The picture is {file.width:,} by {file.height:,}; {too_large}")
        return _as_seen(file, min_side, use_profile)
    except AspectKGError:
        raise
    except Image.DecompressionBombError:
        raise TooLargeError(f"The picture has too many pixels; {too_large}") from None
    except UnidentifiedImageError:
        if "HEIF" not in FORMATS and _HEIF.match(data):
            raise UnreadableImageError(
                "HEIF pictures need pillow-heif, from AspectKG's extra `heif`."
            ) from None
        raise UnreadableImageError(
            f"The file is damaged, or is none of {', '.join(FORMATS)} and SVG."
        ) from None
    except Exception as error:  # Decoders raise almost anything on damaged input.
        raise UnreadableImageError(f"The picture is damaged: {error}") from error


def _as_seen(
    file: Image.Image, min_side: int | None, use_profile: bool
) -> tuple[Image.Image, ImageInfo]:
    width, height = file.size
    # To a browser, a camera's multi-picture file is a JPEG.
    media_type = Image.MIME["JPEG" if file.format == "MPO" else str(file.format)]
    if min_side:
        file.draft(None, (min_side, min_side))
    file.load()
    orientation = _orientation(file)  # After loading, which turns a TIFF and drops its tag.

    image = _to_8_bits(file)
    if min_side and (factor := min(image.size) // min_side) > 1:
        image = image.reduce(factor)
    profile = file.info.get("icc_profile") if use_profile or image.mode == "CMYK" else None
    image = _to_srgb_on_white(image, profile)
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    if orientation in _SIDEWAYS:
        width, height = height, width
    image.info = {}
    return image, ImageInfo(media_type=media_type, width=width, height=height)


def _orientation(file: Image.Image) -> int:
    try:
        return int(file.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture whose EXIF is damaged as it is stored.
        return 1


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Gives L, LA, RGB, RGBA, CMYK or LAB."""
    if image.mode.startswith(("I", "F")):
        return _deep_grey_to_8_bits(image)
    plain = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.mode in ("CMYK", "LAB"):
        return image
    mode = f"{plain}A" if image.has_transparency_data else plain
    return image if image.mode == mode else image.convert(mode)


def _deep_grey_to_8_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip at 255. Sensors store 10 or 12 bits in 16, so white is found by depth."""
    stored = np.asarray(image)
    levels = np.nan_to_num(stored.astype(np.float32), copy=False, posinf=0, neginf=0)
    peak = float(levels.max())
    white = next((top for top in (1, 255, 1023, 4095, 65535) if peak <= top), peak)
    levels *= 255 / white
    grey = levels.round(out=levels).clip(0, 255, out=levels).astype(np.uint8)
    if "transparency" in image.info:
        grey[stored == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _to_srgb_on_white(image: Image.Image, profile: bytes | None) -> Image.Image:
    alpha = None
    if image.mode in ("LA", "RGBA"):
        image, alpha = image.convert(image.mode[:-1]), image.getchannel("A")
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to do, or the profile is damaged or for another colour space."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        # Without its one-pixel cache, a transform can be shared between threads.
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None
