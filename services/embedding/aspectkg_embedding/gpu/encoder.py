"""Embeds ordinary JPEGs without Pillow: nvJPEG decodes them in batches, and the GPU frames them."""

import io
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.io import ImageReadMode, decode_jpeg

from aspectkg.batching import batches
from aspectkg.errors import ErrorInfo
from aspectkg.settings import Settings
from aspectkg.vectors import ImageInfo, ImageVectors, stacked
from aspectkg_embedding.framing import MOST_ELONGATION
from aspectkg_embedding.gpu import jpegs, resampling
from aspectkg_embedding.gpu.resampling import Plan
from aspectkg_embedding.images import ImageEncoder
from aspectkg_embedding.towers import ImageTower, as_vectors

logger = logging.getLogger(__name__)

# Each step holds this many pixels at most.
_MODEL_PIXELS, _DECODED_PIXELS, _FRAMING_PIXELS = 256 * 224 * 224, 64_000_000, 16_000_000
# Pillow decodes a larger picture at a fraction of its size.
_LARGEST_PICTURE = 26_000_000
# The mean difference from Pillow, in levels of 255, that rounding explains.
_TOLERANCE = 0.5


class GpuImageEncoder(ImageEncoder):
    """Each worker takes a batch from files to vectors, on a stream of its own.

    It also runs on a CPU, more slowly than `ImageEncoder`.
    """

    # nvJPEG takes one batch at a time. Meanwhile, other workers read headers or run the model.
    calls_at_once = 4

    def __init__(self, tower: ImageTower, settings: Settings, device: torch.device) -> None:
        super().__init__(tower, settings)
        self._device = device
        self._backend = torch.get_device_module(device)
        self._workers = ThreadPoolExecutor(self.calls_at_once, "gpu", self._take_a_stream)
        self._repeats_colour = dict(self._compare_with_pillow())
        self._backend.synchronize(device)  # The weights are there before other streams read them.

    def _take_a_stream(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.set_stream(torch.cuda.Stream(self._device))  # type: ignore[no-untyped-call]

    def _encode_bulk(self, images: Sequence[bytes]) -> list[ImageVectors]:
        size = max(1, _MODEL_PIXELS // math.prod(self._tower.framing.size))
        return list(self._workers.map(self._encode_batch, batches(images, size)))

    @torch.inference_mode()
    def _encode_batch(self, images: Sequence[bytes]) -> ImageVectors:
        plans = {row: plan for row, data in enumerate(images) if (plan := self._plan(data))}
        by_pillow = {
            row: self._streams.submit(self._frame, data)
            for row, data in enumerate(images)
            if row not in plans
        }
        # Neighbours of like shapes waste little when they are framed together.
        ordered = sorted(plans, key=lambda row: _shape(plans[row]))
        blocks: list[Tensor] = []
        rows: list[int] = []
        for some in batches(ordered, len(images), lambda row: _load(plans[row]), _DECODED_PIXELS):
            done, framed = self._decode_and_frame(
                [plans[row] for row in some], self._repeats_colour
            )
            blocks += framed
            for row, is_done in zip(some, done, strict=True):
                if is_done:
                    rows.append(row)
                else:
                    by_pillow[row] = self._streams.submit(self._frame, images[row])

        outcomes: dict[int, ImageInfo | ErrorInfo] = {row: plans[row].info for row in rows}
        arrays = []
        for row, future in by_pillow.items():
            if isinstance(result := future.result(), ErrorInfo):
                outcomes[row] = result
            else:
                pixels, outcomes[row] = result
                arrays.append(pixels)
                rows.append(row)
        if arrays:
            blocks.append(torch.from_numpy(np.stack(arrays)).to(self._device))
        vectors = as_vectors(self._tower(torch.cat(blocks))) if rows else stacked([])
        return ImageVectors([outcomes[row] for row in sorted(outcomes)], vectors[np.argsort(rows)])

    def _plan(self, data: bytes) -> Plan | None:
        """None leaves the file to Pillow, which also gives the reason for refusing it."""
        jpeg = jpegs.read_header(data) if len(data) <= self._settings.max_image_bytes else None
        if not jpeg or jpeg.sampling not in self._repeats_colour:
            return None
        short, long = sorted((jpeg.width, jpeg.height))
        most_pixels = min(self._settings.max_image_pixels, _LARGEST_PICTURE)
        # Enlarging a picture would also enlarge the decoders' differences.
        is_small = short < max(self._tower.framing.size)
        if is_small or long > MOST_ELONGATION * short or short * long > most_pixels:
            return None
        return resampling.plan(jpeg, self._tower.framing)

    def _decode_and_frame(
        self, plans: list[Plan], repeats_colour: Mapping[str, bool]
    ) -> tuple[list[bool], list[Tensor]]:
        """Which pictures could be decoded, and blocks of their framed pixels, in order."""
        joined = bytearray().join([plan.jpeg.data for plan in plans])
        whole = jpegs.are_whole([plan.jpeg for plan in plans], joined)
        if not any(whole):
            return whole, []
        sizes = [len(plan.jpeg.data) for plan in plans]
        content = torch.frombuffer(joined, dtype=torch.uint8)
        files = list(compress(content.split_with_sizes(sizes), whole))
        plans = list(compress(plans, whole))
        if self._device.type == "cuda":
            # nvJPEG writes from a stream of its own, into memory that this one may still be using.
            torch.cuda.current_stream(self._device).synchronize()
        try:
            pictures = decode_jpeg(files, ImageReadMode.RGB, self._device)
            return whole, [
                resampling.fit(
                    pictures[run],
                    plans[run],
                    self._tower.framing,
                    repeats_colour[plans[run.start].jpeg.sampling],
                )
                for run in _runs(plans)
            ]
        except RuntimeError as error:  # It does not say which file was at fault.
            logger.warning("Pillow takes over %d JPEGs from the GPU: %.300s", len(plans), error)
            return [False] * len(whole), []

    @torch.inference_mode()
    def _compare_with_pillow(self) -> Iterator[tuple[str, bool]]:
        """Each sampling that the device frames as Pillow does, and whether it repeats colour.

        By default nvJPEG does, which would move a vector as far as cosine 0.91.
        """
        framing = self._tower.framing
        if framing.resize_mode == "longest":  # Only Pillow pads.
            return
        shape = *(side + 32 for side in framing.size), 3
        noise = Image.fromarray(np.random.default_rng(0).integers(48, 208, shape, np.uint8))
        for sampling in jpegs.GREY, jpegs.FULL_COLOUR, jpegs.HALF_WIDTH, jpegs.HALF_BOTH:
            file = io.BytesIO()
            if sampling == jpegs.GREY:
                noise.convert("L").save(file, "JPEG", quality=95)
            else:
                noise.save(file, "JPEG", quality=95, subsampling=sampling)
            jpeg = jpegs.read_header(file.getvalue())
            assert jpeg
            plan = resampling.plan(jpeg, framing)
            expected = framing.fit(Image.open(file).convert("RGB"), plan.info)
            for repeats_colour in False, True:
                _, framed = self._decode_and_frame([plan], {sampling: repeats_colour})
                if framed and abs(framed[0].float().cpu().numpy() - expected).mean() < _TOLERANCE:
                    yield sampling, repeats_colour
                    break
            else:
                logger.warning("Pillow takes all %s JPEGs: the GPU reads them otherwise.", sampling)


def _shape(plan: Plan) -> tuple[object, ...]:
    return plan.kind, plan.jpeg.width, plan.jpeg.height


def _load(plan: Plan) -> int:
    return max(plan.jpeg.width * plan.jpeg.height, len(plan.jpeg.data))


def _runs(plans: Sequence[Plan]) -> Iterator[slice]:
    """Neighbours to frame together, each of which then takes the room of the largest."""
    start = highest = 0
    for index, plan in enumerate(plans):  # They come by width.
        highest = max(highest, plan.jpeg.height)
        is_full = (index + 1 - start) * highest * plan.jpeg.width > _FRAMING_PIXELS
        if index > start and (is_full or plan.kind != plans[start].kind):
            yield slice(start, index)
            start, highest = index, plan.jpeg.height
    yield slice(start, len(plans))
