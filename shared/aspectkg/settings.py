"""Settings, each also an environment variable: `image_model` is `ASPECTKG_IMAGE_MODEL`."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from aspectkg.errors import InvalidInputError, TooLargeError

MIB = 1024 * 1024

_CommaSeparated = BeforeValidator(
    lambda value: value.replace(",", " ").split() if isinstance(value, str) else value
)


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

    contact: str = ""
    """The operator's e-mail address or web page, which every request to the web names."""
    allowed_hosts: Annotated[tuple[str, ...], NoDecode, _CommaSeparated] = ()
    """Hosts, as `name` or `name:port`, that may have private addresses."""
    download_timeout: PositiveFloat = 60
    """Seconds for one request in all, redirects included."""
    fetch_attempts: PositiveInt = 4
    fetch_backoff: NonNegativeFloat = 2
    """Seconds before a second attempt. Each later one waits twice as long."""
    api_calls_per_minute: PositiveFloat = 200
    """Wikimedia's limit for one contact, across its wikis."""
    media_bits_per_second: PositiveFloat = 25_000_000
    third_party_calls_per_minute: PositiveFloat = 60
    """For each other host."""

    # An address set here is the operator's own choice, so its host is allowed.
    wikipedia_url: str = "https://{language}.wikipedia.org"
    wikidata_url: str = "https://www.wikidata.org"
    sparql_url: str = "https://query.wikidata.org/sparql"
    commons_url: str = "https://commons.wikimedia.org"
    media_hosts: Annotated[tuple[str, ...], NoDecode, _CommaSeparated] = (
        "upload.wikimedia.org",
        "thumb.wikimedia.org",
    )
    openverse_url: str = "https://api.openverse.org"
    openverse_client_id: str = ""
    openverse_client_secret: SecretStr = SecretStr("")
    searxng_url: str = ""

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
