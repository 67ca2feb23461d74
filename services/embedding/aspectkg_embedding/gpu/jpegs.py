"""Quickly tells the JPEGs that are so ordinary that any decoder reads them as Pillow does.

Nothing is refused here. Every other file is left to Pillow, which has the last word on it.
"""

import io
import re
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

_START, _END = b"\xff\xd8", b"\xff\xd9"
_BASELINE_FRAME, _SCAN = 0xFFC0, 0xFFDA
_TABLES = (0xFFC4, 0xFFDB, 0xFFDD)  # Huffman codes, quantisation, and the restart interval.
_COMMENT, _METADATA = 0xFFFE, range(0xFFE0, 0xFFF0)
_ADOBE = 0xFFEE
_MOST_SEGMENTS = 64
_SEGMENT, _SIZE = struct.Struct(">HH"), struct.Struct(">HH")
# 8-bit grey, or Y, Cb and Cr of which only Y may be sampled more finely.
_FRAME = re.compile(
    rb"\x08....(?:\x01.\x11.|\x03\x01([\x11\x21\x22]).\x02\x11.\x03\x11.)", re.DOTALL
)
# Metadata that can neither turn a picture nor trouble Pillow.
_INERT = re.compile(rb"\xff\xe0..JFIF\0.{9}|\xff\xe2..ICC_PROFILE\0..", re.DOTALL)

GREY, FULL_COLOUR, HALF_WIDTH, HALF_BOTH = "grey", "4:4:4", "4:2:2", "4:2:0"
_SAMPLINGS = {None: GREY, b"\x11": FULL_COLOUR, b"\x21": HALF_WIDTH, b"\x22": HALF_BOTH}


class Jpeg(NamedTuple):
    data: bytes
    width: int
    """As stored, like the height."""
    height: int
    orientation: int
    """EXIF's."""
    sampling: str
    """How finely its colour is stored."""
    scan: int
    """Where the coded pixels start."""


def read_header(data: bytes) -> Jpeg | None:
    """None unless this is a baseline JPEG with one scan, whose header Pillow accepts."""
    if not data.startswith(_START):
        return None
    at, frame, tables, is_inert = len(_START), None, [], True
    for _ in range(_MOST_SEGMENTS):
        if at + _SEGMENT.size > len(data):
            return None
        marker, length = _SEGMENT.unpack_from(data, at)
        start, body, at = at, at + _SEGMENT.size, at + 2 + length
        if marker in _TABLES:
            tables.append(data[start:at])
        elif marker == _BASELINE_FRAME and not frame:
            if not (frame := _FRAME.fullmatch(data, body, at)):
                return None
            height, width = _SIZE.unpack_from(data, body + 1)
            tables += data[start : body + 1], _SIZE.pack(1, 1), data[body + 1 + _SIZE.size : at]
        elif marker == _SCAN and frame:
            has_all_channels = length == (12 if frame[1] else 8)
            if not (has_all_channels and _are_sound(b"".join([*tables, data[start:at]]))):
                return None
            if (orientation := 1 if is_inert else _orientation(data)) is None:
                return None
            return Jpeg(data, width, height, orientation, _SAMPLINGS[frame[1]], at)
        elif marker == _ADOBE and data[body + 11 : at] != b"\x01":  # It may hold RGB, not YCbCr.
            return None
        elif marker in _METADATA:
            is_inert = is_inert and bool(_INERT.match(data, start, at))
        elif marker != _COMMENT:
            return None
    return None


@lru_cache(256)
def _are_sound(tables: bytes) -> bool:
    """Whether Pillow decodes a picture of one pixel that has these tables."""
    try:
        Image.frombytes("L", (1, 1), _START + tables + bytes(64) + _END, "jpeg", "L", "")
    except ValueError:
        return False
    return True


def _orientation(data: bytes) -> int | None:
    try:
        file = Image.open(io.BytesIO(data), formats=["JPEG"])
        return int(file.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Pillow raises almost anything on damaged metadata.
        return None


def are_whole(jpegs: Sequence[Jpeg], joined: bytearray) -> list[bool]:
    """Whether each scan runs to its end marker. A GPU would fill in the rest without a word.

    `joined` has the files end to end, and is searched in one pass that lets other threads run.
    """
    content = np.frombuffer(joined, np.uint8)
    codes = np.flatnonzero(content[:-1] == 0xFF) + 1
    # Within a scan, 0xFF is followed by a zero, or by one of the eight restart markers.
    codes = codes[(content[codes] != 0) & (content[codes] & 0xF8 != 0xD0)]
    sizes = np.array([len(jpeg.data) for jpeg in jpegs])
    ends = sizes.cumsum()
    scans = ends - sizes + [jpeg.scan for jpeg in jpegs]
    first = np.append(codes, len(content))[codes.searchsorted(scans, "right")]
    return list((first < ends) & (content.take(first, mode="clip") == _END[1]))
