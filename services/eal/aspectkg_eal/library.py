"""The profiles of a graph's entities: in memory, else in the blob store, else made and stored."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from zipfile import BadZipFile

from cachetools import LRUCache

from aspectkg.blobs import DERIVED, BlobStore, derived_folder
from aspectkg.eal_dataset import Example
from aspectkg.errors import AmbiguousNameError, NotFoundError, UnavailableError
from aspectkg.interfaces import Embedder, Metadata
from aspectkg.mining.documents import Document, by_language
from aspectkg.names import digest
from aspectkg.settings import MIB
from aspectkg.vectors import IMAGES, PASSAGES
from aspectkg_eal.encoding import Encoder
from aspectkg_eal.profiles import PROFILE_FORMAT, Profile, from_bytes, to_bytes

_MEMORY = 400 * MIB


def _size(profiles: list[Profile]) -> int:
    """Roughly: the text and its index take about twice what the vectors do."""
    return min(sum(3 * p.vectors.nbytes + p.image_vectors.nbytes for p in profiles), _MEMORY)


class Library:
    def __init__(
        self, encoder: Encoder, embedder: Embedder, metadata: Metadata, blobs: BlobStore
    ) -> None:
        self._encoder = encoder
        self._embedder = embedder
        self._metadata = metadata
        self._blobs = blobs
        self._loaded: LRUCache[str, list[Profile]] = LRUCache(_MEMORY, _size)
        self._lock = threading.Lock()
        self._making = threading.Lock()

    def keys(self, entity_ids: Sequence[str] | None) -> dict[str, str]:
        """Where the current profiles of those entities that exist belong, or of all."""
        image_model = self._embedder.models()[IMAGES]
        return {
            entity: f"{self._prefix(entity)}-{digest(image_model, version)}.npz"
            for entity, version in self._metadata.versions(entity_ids).items()
        }

    def profiles(self, entity_id: str, key: str) -> list[Profile]:
        """One for each of the entity's languages, the main one first."""
        return self._kept(key, lambda: self._read(key) or self._make(entity_id, key))

    def example_profile(self, example: Example) -> Profile:
        """Kept in memory, since a data set has many records about each entity, in any order."""
        known = self.known_as(example)
        in_graph = self.keys([known]).values() if known else ()
        candidates = (candidate.model_dump_json() for candidate in example.candidate_aspects)
        key = digest(example.context.target_entity, *in_graph, *candidates)
        return self._kept(key, lambda: [self._encoder.profile(self.of_example(example))])[0]

    def _kept(self, key: str, make: Callable[[], list[Profile]]) -> list[Profile]:
        with self._lock:
            profiles = self._loaded.get(key)
        if profiles is None:
            profiles = make()
            with self._lock:
                self._loaded[key] = profiles
        return profiles

    def unprepared(self) -> list[str]:
        stored = set(self._blobs.keys(DERIVED))
        return [entity for entity, key in self.keys(None).items() if key not in stored]

    def prepare(self, entity_id: str, key: str, most: int | None) -> bool:
        """Embeds up to `most` passages towards a profile, and returns whether it is stored."""
        if self._blobs.size(key) is None:
            self.recall(entity_id)
            if most and not all(self._encoder.advance(d, most) for d in self.documents(entity_id)):
                return False
            self._make(entity_id, key)
        return True

    def documents(self, entity_id: str) -> list[Document]:
        articles = self._metadata.articles(entity_id)
        if not articles:
            raise NotFoundError(f"No entity has the id {entity_id!r}.")
        return [
            self._illustrate(document, entity_id) for document in by_language(entity_id, articles)
        ]

    def known_as(self, example: Example) -> str | None:
        """The id that the graph has for a record's entity."""
        site, _, title = example.target()
        for name in (f"{site}:{title}", title):
            with suppress(NotFoundError, AmbiguousNameError):
                return self._metadata.find_entity(name, suggest=False).id
        return None

    def of_example(self, example: Example) -> Document:
        """The text is the record's. The images are the graph's, by their top-level heading."""
        document = Document.of(example.context.target_entity, [example.article()])
        known = self.known_as(example)
        return self._illustrate(document, known) if known else document

    def _illustrate(self, document: Document, entity_id: str) -> Document:
        images = self._metadata.entity_images(entity_id)
        images.sort(key=lambda image: -max(link.score for link in image.links))
        # Of near duplicates in one place, only the best counts.
        kept = set(
            {(i.links[0].twin or i.id, i.links[0].aspect_id): i.id for i in images[::-1]}.values()
        )
        return document.illustrated(
            {i.id: [x.path for x in i.links] for i in images if i.id in kept}
        )

    def _read(self, key: str) -> list[Profile]:
        # A profile can always be made again, so a damaged one is as good as none.
        with suppress(NotFoundError, BadZipFile, ValueError, EOFError):
            return from_bytes(self._blobs.get(key))
        return []

    def recall(self, entity_id: str) -> None:
        """Saves the encoder the passages of any stored version that had the same text model."""
        for key in self._blobs.keys(derived_folder(entity_id)):
            if key.startswith(self._prefix(entity_id)):
                for profile in self._read(key):
                    self._encoder.remember(profile)

    def _prefix(self, entity_id: str) -> str:
        passages = digest(str(PROFILE_FORMAT), self._embedder.models()[PASSAGES])
        return f"{derived_folder(entity_id)}/{passages}"

    def _make(self, entity_id: str, key: str) -> list[Profile]:
        # Callers that want the same entity at once then find its vectors remembered.
        with self._making:
            self.recall(entity_id)
            profiles = [self._encoder.profile(document) for document in self.documents(entity_id)]
            with suppress(UnavailableError):  # A read-only graph still answers.
                self._blobs.put(key, to_bytes(profiles))
                stored = self._blobs.keys(derived_folder(entity_id))
                self._blobs.delete(k for k in stored if k.endswith(".npz") and k != key)
                if not self._metadata.versions([entity_id]):  # It was removed meanwhile.
                    self._blobs.delete([key])
            return profiles
