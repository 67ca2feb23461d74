"""Any sentence-transformers model, run by that library."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from huggingface_hub import constants
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from torch import Tensor
from transformers.utils import logging

from aspectkg.errors import ModelError
from aspectkg_embedding.bert_files import local_folder
from aspectkg_embedding.hardware import Hardware
from aspectkg_embedding.towers import SentenceTower, split_evenly, uncut


def load(name: str) -> SentenceTransformer:
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    # Given a repository's name, the library makes requests even when it has every file.
    if folder := local_folder(name):
        try:
            return SentenceTransformer(str(folder), device="cpu", local_files_only=True)
        except (OSError, ValueError, TypeError):
            if Path(name).is_dir():  # Otherwise, a download may have been interrupted.
                raise
    try:
        return SentenceTransformer(name, device="cpu", cache_folder=constants.HF_HUB_CACHE)
    except OSError as error:
        raise ModelError(
            f"The model {name!r} is not a folder, is not in the Hugging Face cache and can't be"
            " downloaded. Check the name and connect once, or set ASPECTKG_TEXT_MODEL to a folder"
            f" with a copy of it. {error!s:.500}"
        ) from error


@dataclass(frozen=True)
class Piece:
    text: str
    tokens: int

    def __len__(self) -> int:
        return self.tokens


class StockSentenceTower(SentenceTower[Piece]):
    def __init__(self, model: Any, hardware: Hardware) -> None:
        tokenizer = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
        if not isinstance(tokenizer, Tokenizer):
            raise ModelError(
                "This model has no tokenizer of the `tokenizers` library. Set ASPECTKG_TEXT_MODEL"
                " to a transformer or static embedding model."
            )
        self.tokenizer = uncut(Tokenizer.from_str(tokenizer.to_str()))
        self._model = model.to(hardware.device).float()
        self._hardware = hardware
        self._prompt = model.prompts.get(model.default_prompt_name) or ""
        transformer = model.transformers_model
        table = model[0].embedding if transformer is None else transformer.get_input_embeddings()
        self.word_table: Tensor = table.weight.detach()
        # The first call also configures the library's tokenizer, which threads must not do at once.
        self.dimensions = self([Piece("a", 1)]).shape[1]

    def chunk(self, text: str) -> list[Piece]:
        length, limit = len(self.tokenizer.encode(self._prompt + text)), self._model.max_seq_length
        if length <= limit:
            return [Piece(text, length)]
        offsets = self.tokenizer.encode(text, add_special_tokens=False).offsets
        room = max(1, limit - (length - len(offsets)))
        runs = split_evenly([start for start, _ in offsets], room)
        cuts = sorted({0, len(text), *(run[0] for run in runs[1:])})
        if len(cuts) <= 2:  # One character with more tokens than the model has room for.
            return [Piece(text, length)]
        # A piece that starts within a word may have more tokens than it had in the whole.
        return [piece for start, end in pairwise(cuts) for piece in self.chunk(text[start:end])]

    def __call__(self, chunks: Sequence[Piece]) -> Tensor:
        texts = [chunk.text for chunk in chunks]
        with self._hardware.autocast():
            features: Tensor = self._model.encode(
                texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
            )
        return features
