"""Embedding the images that the graph already lists, to change the model or mend a space."""

from collections.abc import Iterable, Iterator, Sequence

from aspectkg.batching import IMAGES_PER_CALL, batches
from aspectkg.errors import ErrorInfo
from aspectkg.interfaces import Metadata, VectorStore
from aspectkg.jobs import JobItem
from aspectkg.vectors import IMAGES, Space
from aspectkg_pipeline.steps import NEXT_MODEL, Work, embed

IDS_AT_ONCE = 1000


def listed_images(metadata: Metadata, at_once: int = IDS_AT_ONCE) -> Iterator[list[str]]:
    after = ""
    while ids := metadata.image_ids(after=after, limit=at_once):
        yield ids
        after = ids[-1]


def unlisted(metadata: Metadata, ids: Iterable[str]) -> list[str]:
    return [
        image
        for some in batches(ids, IDS_AT_ONCE)
        for image in set(some).difference(metadata.known_images(some))
    ]


def without_vector(vectors: VectorStore, space: Space, ids: Sequence[str]) -> list[str]:
    stored = vectors.get(space, ids) if ids and space.collection in vectors.collections() else {}
    return [image for image in ids if image not in stored]


def embed_listed(work: Work, space: Space, ids: Sequence[str]) -> dict[str, ErrorInfo]:
    """Reports and returns those that can't be embedded."""
    failures = embed(work, space, ids)
    work.record(
        [
            JobItem(kind="image", item=image, status="problem", reason="broken", message=e.message)
            for image, e in failures.items()
        ]
    )
    return failures


def reembed(work: Work) -> None:
    """Fills a new space beside the old, which answers until one row changes the graph over."""
    metadata, vectors = work.services.metadata, work.services.vectors
    old = metadata.spaces().get(IMAGES)
    new = Space(name=IMAGES, model=work.services.embedder.models()[IMAGES])
    # A takedown reaches only one unfinished space.
    earlier = metadata.model(NEXT_MODEL)
    if earlier and earlier not in (new.model, old and old.model):
        vectors.drop(Space(name=IMAGES, model=earlier).collection)
    metadata.set_model(NEXT_MODEL, new.model)
    vectors.delete(new, unlisted(metadata, (image for image, _ in vectors.entries(new))))
    for ids in listed_images(metadata, IMAGES_PER_CALL * work.services.settings.batches_in_flight):
        missing = without_vector(vectors, new, ids)
        work.helpers.wait(work.helpers.start(new, missing))
        embed_listed(work, new, without_vector(vectors, new, missing))
    if old and old != new:
        # Until now, any retagging has gone to the old space.
        for ids in listed_images(metadata):
            metadata.add_chores("retag", ids)
        metadata.set_space(new)
        vectors.drop(old.collection)
