"""Streams the chosen entities and images out of a graph."""

import mimetypes
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from aspectkg.articles import Problem, Reason
from aspectkg.batching import batches, read_ahead
from aspectkg.domain import Credit, Entity, Image
from aspectkg.errors import (
    InvalidInputError,
    NotFoundError,
    OutageError,
    UnavailableError,
    UnreadableImageError,
)
from aspectkg.graph import Graph
from aspectkg.names import Names, as_list, digest, fold, image_id
from aspectkg.vectors import Vectors

_VECTORS_PER_CALL = 256
_CONVERTED_SIDE = 2048
_TYPES = mimetypes.MimeTypes()  # Without the machine's own tables.


@dataclass(frozen=True)
class Selection:
    """What is empty lets everything through."""

    entities: Names = ()
    types: Names = ()
    licences: Names = ()


EVERYTHING = Selection()


class Exported(BaseModel):
    out: str
    entities: int = 0
    images: int = 0
    """An image counts once for each entity that has it."""
    instances: int = 0
    attributes: int = 0
    examples: int = 0
    problems: list[Problem] = []


OnProgress = Callable[[Exported], None] | None


@dataclass(frozen=True)
class Item:
    """An image as one entity has it."""

    entity: Entity
    image: Image
    data: bytes = b""
    media_type: str = ""
    vector: Vectors | None = None
    model: str = ""

    @property
    def key(self) -> str:
        return f"{self.image.id}-{digest(self.entity.id)}"

    @property
    def suffix(self) -> str:
        return _TYPES.guess_extension(self.media_type) or f".{self.media_type.partition('/')[2]}"

    def fields(self) -> dict[str, Any]:
        link_fields = {"path", "origin", "query", "score", "status", *Credit.model_fields}
        return {
            "image_id": self.image.id,
            "entity_id": self.entity.id,
            "entity": self.entity.name,
            "types": self.entity.types,
            **self.image.model_dump(exclude={"id", "links", "duplicates"}),
            "media_type": self.media_type,
            "converted": self.media_type != self.image.media_type,
            "links": [link.model_dump(include=link_fields) for link in self.image.links],
        }


def chosen_entities(graph: Graph, selection: Selection) -> Iterator[Entity]:
    if not selection.entities:
        return graph.iter_entities(types=selection.types)
    types = set(map(fold, as_list(selection.types)))
    named = {entity.id: entity for entity in map(graph.entity, as_list(selection.entities))}
    return (e for e in named.values() if not types or types & set(map(fold, e.types)))


def images_of(graph: Graph, entity: Entity, selection: Selection) -> list[Image]:
    try:
        return list(graph.iter_images(entity.id, licences=selection.licences))
    except NotFoundError:  # It has been removed meanwhile.
        return []


def require_some(number: int, what: str, done: Exported) -> None:
    if not number:
        cause = "The graph has none, or none passes the filters."
        if done.problems:
            cause = f"{len(done.problems):,} were left out, the first because: "
            cause += done.problems[0].message
        raise InvalidInputError(f"There are no {what} to export. {cause}")


def items(
    graph: Graph,
    selection: Selection,
    done: Exported,
    on_progress: OnProgress,
    *,
    readable: Collection[str] | None = None,
    vectors: bool = False,
) -> Iterator[Item]:
    """Entity by entity, counted in `done`. A file whose type is not `readable` becomes a JPEG."""

    def listed(entity: Entity) -> list[Item]:
        return [Item(entity, image) for image in images_of(graph, entity, selection)]

    lists = read_ahead(listed, chosen_entities(graph, selection), graph.calls_at_once)
    found: Iterator[Item] = (item for one in lists for item in one)
    if vectors:
        found = _with_vectors(graph, found, done)
    last = ""
    for item in read_ahead(partial(_with_file, graph, readable), found, graph.calls_at_once):
        if isinstance(item, Problem):
            done.problems.append(item)
            continue
        done.images += 1
        done.entities += item.entity.id != last
        last = item.entity.id
        yield item
        if on_progress:
            on_progress(done)
    require_some(done.images, "images", done)


def _with_vectors(graph: Graph, found: Iterator[Item], done: Exported) -> Iterator[Item]:
    model = ""
    for batch in batches(found, _VECTORS_PER_CALL):
        stored = graph.image_vectors([item.image.id for item in batch])
        if model and stored.model != model:
            raise UnavailableError("The graph changed its model meanwhile. Export it again.")
        model = stored.model
        rows = dict(zip(stored.image_ids, stored.vectors, strict=True))
        for item in batch:
            if item.image.id in rows:
                yield replace(item, vector=rows[item.image.id], model=model)
            else:
                message = "It has no vector. `aspectkg check --repair` makes one."
                done.problems.append(_problem(item, "missing", message))


def _with_file(graph: Graph, readable: Collection[str] | None, item: Item) -> Item | Problem:
    image = item.image
    try:
        if readable is not None and image.media_type not in readable:
            data = graph.thumbnail(image.id, _CONVERTED_SIDE)
            return replace(item, data=data, media_type="image/jpeg")
        data = graph.image_bytes(image.id)
        if image_id(data) != image.id:
            raise UnreadableImageError("Its stored file is damaged.")
        return replace(item, data=data, media_type=image.media_type)
    except NotFoundError as error:
        return _problem(item, "missing", str(error))
    except InvalidInputError as error:
        return _problem(item, "broken", str(error))
    except OutageError:
        raise
    except UnavailableError as error:
        graph.entities(limit=1)  # If this fails too, the fault is not the image's.
        return _problem(item, "failed", str(error))


def _problem(item: Item, reason: Reason, message: str) -> Problem:
    return Problem(kind="image", item=item.image.id, reason=reason, message=message)
