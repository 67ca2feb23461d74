"""Settings, each also an environment variable: `image_model` is `ASPECTKG_IMAGE_MODEL`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.vectors import IMAGES, PASSAGES

MIB = 1024 * 1024
DEFAULT_IMAGE_MODEL = "ViT-B-32-quickgelu/openai"

_CommaSeparated = BeforeValidator(
    lambda value: value.replace(",", " ").split() if isinstance(value, str) else value
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ASPECTKG_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    image_model: str = DEFAULT_IMAGE_MODEL
    """An open_clip `architecture/weights` pair, `hf-hub:REPO` or `local-dir:FOLDER`."""
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence-transformers model that links text to aspects: a repository or a folder."""
    multilingual_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """The sentence-transformers model that classifies records."""
    classifier_model: str = "timm/resnet50.a1_in1k"
    """A timm model of ImageNet's 1,000 classes: a repository or `local-dir:FOLDER`."""
    cache_folder: Path = Path("~/.cache/aspectkg")
    """For what belongs to no graph and can be made again. A cluster uses its blob store."""
    detection_model: str = "facebook/detr-resnet-50"
    """A transformers repository or folder, or a file that `train --task objects` wrote."""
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

    api_key: SecretStr = SecretStr("")
    """What a client sends to a server."""
    api_keys_file: Path | None = None
    """The keys that a server accepts. It is read again whenever it changes."""
    service_secret: Annotated[tuple[SecretStr, ...], NoDecode, _CommaSeparated] = ()
    """What the services of a cluster show each other. All are accepted, and the first is sent."""
    sources_folder: Path | None = None
    """A folder on the server whose files any writer may name in a job, with no upload."""
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    tls_authority: Path | None = None
    """Certificates to trust in place of the usual ones."""
    service_tls: bool = False
    """The services also use the certificate among themselves, and not only the gateway."""
    requests_per_second: PositiveFloat = 200
    """For each API key, at each gateway."""
    max_concurrent_requests: PositiveInt = 32
    request_timeout: PositiveFloat = 300
    """Seconds for one request, with all the calls between services that it causes."""
    embedding_queue: PositiveInt = 1024
    """How many items may wait for each model. A quarter of the room is kept for queries."""
    embedding_queue_bytes: PositiveInt = 256 * MIB

    database_url: SecretStr = SecretStr("")
    redis_url: SecretStr = SecretStr("")
    blob_url: str = ""
    """`s3://bucket/prefix`, with the `AWS_*` variables, or a folder that all services share."""
    qdrant_url: str = ""
    qdrant_api_key: SecretStr = SecretStr("")
    qdrant_prefix: Annotated[str, Field(pattern=r"^[\w-]{1,64}$")] = "aspectkg"
    """Begins the names of the graph's collections. Graphs on one server each need their own."""
    qdrant_shards: PositiveInt = 1
    qdrant_replicas: PositiveInt = 1
    qdrant_quantization: Literal["4bit", "int8", "none"] = "4bit"
    qdrant_hnsw_ef: PositiveInt = 1024
    """How many candidates a search keeps in hand. Fewer is quicker, and misses more."""
    vectors_folder: Path | None = None
    """Where retrieval keeps its vectors when there is no Qdrant server."""
    crawler_address: str = "127.0.0.1:50061"
    embedding_address: str = "127.0.0.1:50062"
    retrieval_address: str = "127.0.0.1:50063"
    kg_address: str = "127.0.0.1:50064"
    eal_address: str = "127.0.0.1:50065"
    enrichment_address: str = "127.0.0.1:50066"

    worker_concurrency: PositiveInt = 2
    batches_in_flight: PositiveInt = 8
    """How many batches of images one job may have with the embedding workers."""
    task_lease: PositiveFloat = 30
    """Seconds after which a silent worker's task is given to another."""
    task_attempts: PositiveInt = 5
    outage_patience: NonNegativeFloat = 120
    """Seconds for which a worker waits for a service before its attempt fails."""

    def models(self) -> dict[str, str]:
        """The model's identity for each vector space."""
        return {IMAGES: self.image_model, PASSAGES: self.text_model}

    def shares(self, file: str) -> bool:
        folder, path = self.sources_folder, Path(file)
        return bool(folder and ".." not in path.parts and path.is_relative_to(folder.absolute()))

    def require(self, name: str) -> str:
        """A setting that has no default, as text."""
        value = getattr(self, name)
        if not value:
            raise InvalidInputError(f"Set ASPECTKG_{name.upper()}.")
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


def load_settings(**given: Any) -> Settings:
    try:
        return Settings(**given)
    except ValidationError as error:
        causes = [f"ASPECTKG_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()]
        raise InvalidInputError("; ".join(causes)) from None


def check_size(size: int, limit: int, setting: str) -> None:
    if size > limit:
        raise TooLargeError(f"It is larger than {limit:,} bytes (ASPECTKG_{setting.upper()}).")
