"""The baseline: open_clip as its README uses it, in fp32 and batches of 32.

As a program, `python -m benchmarks.stock_clip FOLDER OUT.npz` does what `aspectkg embed` does.
"""

import io
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import open_clip
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

BATCH = 32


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
        vectors = []
        for start in range(0, len(files), BATCH):
            opened = (Image.open(io.BytesIO(file)) for file in files[start : start + BATCH])
            batch = [self._transform(ImageOps.exif_transpose(i).convert("RGB")) for i in opened]
            vectors.append(self._model.encode_image(torch.stack(batch), normalize=True))
        return torch.cat(vectors).numpy()

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        tokens = self._tokenizer(texts)
        return np.asarray(self._model.encode_text(tokens, normalize=True))


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).iterdir())
    vectors = StockClip().images([path.read_bytes() for path in paths])
    np.savez(sys.argv[2], files=[path.name for path in paths], vectors=vectors)
