"""The baseline: open_clip as its README uses it, in fp32 and batches of 32.

As a program, `python -m benchmarks.stock_clip FOLDER OUT.npz` does what `aspectkg embed` does.
"""

import io
import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import open_clip
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch.utils.data import DataLoader

BATCH, GPU_BATCH = 32, 128


def _pixels(transform, files):
    opened = (ImageOps.exif_transpose(Image.open(io.BytesIO(file))) for file in files)
    return torch.stack([transform(image.convert("RGB")) for image in opened])


class StockClip:
    def __init__(self, name: str = "ViT-B-32-quickgelu", weights: str | None = "openai") -> None:
        self._model, _, self._transform = open_clip.create_model_and_transforms(name, weights)
        self._model.eval()
        self._name = name

    @cached_property
    def _tokenizer(self) -> open_clip.Tokenizer:
        return open_clip.get_tokenizer(self._name)

    @torch.inference_mode()
    def images(self, files: Sequence[bytes]) -> NDArray[np.float32]:
        starts = range(0, len(files), BATCH)
        batches = (_pixels(self._transform, files[start : start + BATCH]) for start in starts)
        return torch.cat([self._model.encode_image(x, normalize=True) for x in batches]).numpy()

    def pipeline(self, device: str) -> Callable[[Sequence[bytes]], NDArray[np.float32]]:
        """Moves the model to a GPU, in fp16, and feeds it from processes that run Pillow."""
        model = self._model.to(device).half()

        @torch.inference_mode()
        def images(files: Sequence[bytes]) -> NDArray[np.float32]:
            loader = DataLoader(
                files,
                GPU_BATCH,
                num_workers=max(1, len(os.sched_getaffinity(0)) - 2),
                collate_fn=partial(_pixels, self._transform),
                pin_memory=True,
                multiprocessing_context="fork",
            )
            batches = (pixels.to(device, non_blocking=True).half() for pixels in loader)
            vectors = [model.encode_image(batch, normalize=True) for batch in batches]
            return torch.cat(vectors).float().cpu().numpy()

        return images

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        tokens = self._tokenizer(texts)
        return np.asarray(self._model.encode_text(tokens, normalize=True))


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).iterdir())
    vectors = StockClip().images([path.read_bytes() for path in paths])
    np.savez(sys.argv[2], files=[path.name for path in paths], vectors=vectors)
