"""Settings, each also an environment variable: `image_model` is `ASPECTKG_IMAGE_MODEL`."""

from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from aspectkg.errors import InvalidInputError, TooLargeError

MIB = 1024 * 1024


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ASPECTKG_", env_ignore_empty=True, frozen=True)

    image_model: str = "ViT-B-32-quickgelu/openai"
    """An open_clip `architecture/weights` pair, `hf-hub:REPO` or `local-dir:FOLDER`."""
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence-transformers model that links text to aspects: a repository or a folder."""
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"

    max_image_bytes: PositiveInt = 64 * MIB
    max_image_pixels: PositiveInt = 100_000_000
    max_page_bytes: PositiveInt = 32 * MIB
    """The largest page, dump line or record line."""
    max_request_bytes: PositiveInt = 96 * MIB
    max_text_chars: PositiveInt = 100_000

    lock_timeout: NonNegativeFloat = 3600
    """Seconds to wait for another process to let go of an embedded graph."""


def load_settings(**given: Any) -> Settings:
    try:
        return Settings(**given)
    except ValidationError as error:
        causes = [f"ASPECTKG_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()]
        raise InvalidInputError("; ".join(causes)) from None


def check_size(size: int, limit: int, setting: str) -> None:
    if size > limit:
        raise TooLargeError(f"It is larger than {limit:,} bytes (ASPECTKG_{setting.upper()}).")
