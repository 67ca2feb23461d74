"""What a plain CLIP model needs to start without open_clip, whose import takes seconds.

It is worked out once, and kept in the Hugging Face assets cache. Any of it may be deleted.
"""

import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from huggingface_hub import constants
from pydantic import BaseModel, ValidationError

from aspectkg.names import digest
from aspectkg_embedding.framing import Framing

# Raise this whenever the content of a kept file changes meaning.
_FORMAT = 1


class Recipe(BaseModel):
    weights: Path
    weights_sha256: str
    stamp: str
    """Of the weights' folder, to notice when the model is replaced."""
    framing: Framing
    quick_gelu: bool
    image_heads: int
    text_heads: int
    tokenizer: str
    """In the JSON format of the `tokenizers` library."""


def stamp(folder: Path) -> str:
    files = [(file, file.stat()) for file in sorted(folder.iterdir()) if file.is_file()]
    return digest(repr([(file.name, stat.st_size, stat.st_mtime_ns) for file, stat in files]))


def load(model: str) -> Recipe | None:
    with suppress(OSError, ValidationError):
        recipe = Recipe.model_validate_json(_recipe_file(model).read_bytes())
        if recipe.stamp == stamp(recipe.weights.parent):
            return recipe
    return None


def save(model: str, recipe: Recipe) -> None:
    keep(_recipe_file(model), recipe.model_dump_json().encode())


def _recipe_file(model: str) -> Path:
    folder = Path(model.removeprefix("local-dir:")).resolve() if "local-dir:" in model else None
    key = repr((model, folder, constants.HF_HUB_CACHE, version("open_clip_torch")))
    return kept_file(f"{digest(key)}.json")


def kept_file(name: str) -> Path:
    return Path(constants.HF_ASSETS_CACHE, "aspectkg", f"v{_FORMAT}", name)


def keep(path: Path, content: bytes) -> None:
    """Writes all or nothing. A cache that is full or read-only only costs time."""
    partial = path.with_suffix(f".{uuid4().hex}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
