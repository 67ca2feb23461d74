"""What RDF says about an entity, its aspects and images, and the objects in them."""

import math
import re
from dataclasses import dataclass

from pyoxigraph import NamedNode

from aspectkg.articles import UNKNOWN_LICENCE
from aspectkg.attributes import Attribute
from aspectkg.batching import read_ahead
from aspectkg.domain import Aspect, Credit, Entity, EntityDetail, Image, Link
from aspectkg.errors import NotFoundError
from aspectkg.exports import cidoc
from aspectkg.exports.reading import Exported, Selection, images_of
from aspectkg.exports.terms import PREFIXES, Triples, Value, about, in_language, iri, minted, term
from aspectkg.graph import Graph
from aspectkg.names import aspect_id, digest
from aspectkg.objects import IMPORTED, ImageObjects


@dataclass(frozen=True)
class Part:
    entity: EntityDetail
    aspects: list[Aspect]
    images: list[Image]
    attributes: list[Attribute] | None
    """None unless it is a collection's record."""


class Describer:
    def __init__(self, graph: Graph, selection: Selection, base: str) -> None:
        self._graph, self._selection, self._base = graph, selection, base
        self._categories = {category.name: category for category in graph.categories().categories}
        self._collections = {found.name for found in graph.collections().collections}
        self._described: set[str] = set()

    def read(self, entity: Entity) -> Part | None:
        """None for an entity that has been removed meanwhile."""
        graph, attributes = self._graph, None
        collection, _, record = entity.id.partition(":")
        try:
            if record and collection in self._collections:
                kept = graph.iter_attributes(entity.id, statuses=cidoc.STATUSES)
                attributes = list(kept)
            images = images_of(graph, entity, self._selection)
            return Part(
                graph.entity(entity.id), graph.aspects(entity.id).aspects, images, attributes
            )
        except NotFoundError:
            return None

    def describe(self, part: Part, done: Exported) -> Triples:
        done.entities += 1
        done.images += len(part.images)
        subject = minted(self._base, "entity", part.entity.id)
        pictures: list[Value] = [minted(self._base, "image", image.id) for image in part.images]
        yield from _entity(subject, part.entity, pictures)
        yield from self._aspects(subject, part)
        for image in part.images:
            yield from self._image(subject, image)
        if self._categories:
            for found in filter(
                None, read_ahead(self._objects, part.images, self._graph.calls_at_once)
            ):
                done.instances += len(found.instances)
                yield from self._instances(found)
        if part.attributes is not None:
            done.attributes += len(part.attributes)
            yield from cidoc.record(self._base, subject, part.entity, pictures)
            for attribute in part.attributes:
                yield from cidoc.attribute(self._base, subject, attribute)

    def _aspects(self, subject: NamedNode, part: Part) -> Triples:
        for aspect in part.aspects:
            parent = minted(self._base, "aspect", aspect_id(part.entity.id, aspect.path[:-1]))
            language = next(iter(aspect.languages), part.entity.language)
            facts: dict[str, Value] = {
                "skos:prefLabel": in_language(aspect.path[-1], language),
                "skos:broader": parent if len(aspect.path) > 1 else None,
                "akg:aspectOf": subject,
            }
            yield from about(minted(self._base, "aspect", aspect.id), "skos:Concept", facts)

    def _image(self, subject: NamedNode, image: Image) -> Triples:
        picture = minted(self._base, "image", image.id)
        facts: dict[str, Value] = {
            "schema:sha256": image.id,
            "schema:encodingFormat": image.media_type,
            "exif:width": image.width,
            "exif:height": image.height,
            "schema:creditText": image.credit,
        }
        yield from about(picture, "schema:ImageObject", facts | _credit(image))
        for link in image.links:
            yield from self._link(subject, picture, link)

    def _link(self, subject: NamedNode, picture: NamedNode, link: Link) -> Triples:
        facts: dict[str, Value] = {
            "oa:motivatedBy": term("oa:tagging"),
            "oa:hasTarget": picture,
            "oa:hasBody": minted(self._base, "aspect", link.aspect_id) if link.path else subject,
            "akg:origin": link.origin,
            "akg:query": link.query,
            "akg:score": link.score,
            "akg:status": link.status,
        }
        name = digest(link.model_dump_json(exclude={"score", "status", "twin", "entity_types"}))
        yield from about(minted(self._base, "link", name), "oa:Annotation", facts | _credit(link))

    def _objects(self, image: Image) -> ImageObjects | None:
        try:
            return self._graph.instances(image.id)
        except NotFoundError:
            return None

    def _instances(self, found: ImageObjects) -> Triples:
        picture = minted(self._base, "image", found.image_id)
        agent = minted(self._base, "agent", found.source) if found.source != IMPORTED else None
        if agent and found.instances:
            yield from about(agent, "prov:SoftwareAgent", {"rdfs:label": found.source})
        for instance in found.instances:
            node, region, selector = (
                minted(self._base, kind, instance.id) for kind in ("instance", "region", "selector")
            )
            facts: dict[str, Value] = {
                "oa:motivatedBy": term("oa:classifying"),
                "oa:hasTarget": region,
                "oa:hasBody": minted(self._base, "category", instance.category),
                "akg:confidence": instance.confidence,
                "akg:crowd": instance.crowd or None,
                "prov:wasAttributedTo": agent,
            }
            yield from about(node, "oa:Annotation", facts)
            facts = {"oa:hasSource": picture, "oa:hasSelector": selector}
            yield from about(region, "oa:SpecificResource", facts)
            box = instance.box
            x, y = max(0, math.floor(box.x)), max(0, math.floor(box.y))
            width, height = math.ceil(box.x + box.width) - x, math.ceil(box.y + box.height) - y
            facts = {
                "dcterms:conformsTo": NamedNode("http://www.w3.org/TR/media-frags/"),
                "rdf:value": f"xywh={x},{y},{width},{height}",
            }
            yield from about(selector, "oa:FragmentSelector", facts)
            if instance.category not in self._described:
                self._described.add(instance.category)
                yield from self._category(instance.category)

    def _category(self, name: str) -> Triples:
        matches: list[Value] = []
        if known := self._categories.get(name):
            synset = known.wordnet and iri(f"{PREFIXES['wn30']}{known.wordnet[1:]}-n")
            matches = [_wikidata(known.wikidata), synset]
        node = minted(self._base, "category", name)
        yield from about(node, "skos:Concept", {"skos:prefLabel": name, "skos:closeMatch": matches})


def _entity(subject: NamedNode, entity: EntityDetail, pictures: list[Value]) -> Triples:
    return about(
        subject,
        "schema:Thing",
        {
            "schema:identifier": entity.id,
            "schema:name": in_language(entity.name, entity.language),
            "schema:alternateName": list(entity.aliases),
            "schema:description": in_language(entity.text, entity.language),
            "schema:additionalType": list(entity.types),
            "schema:sameAs": _wikidata(entity.id),
            "prov:wasDerivedFrom": [iri(article.url) for article in entity.articles],
            "schema:image": pictures,
        },
    )


def _wikidata(name: str) -> NamedNode | None:
    return NamedNode(PREFIXES["wd"] + name) if re.fullmatch(r"Q[1-9][0-9]*", name) else None


def _credit(credit: Credit) -> dict[str, Value | list[Value]]:
    """An address that is no IRI is kept as text."""
    return {
        "schema:caption": credit.caption,
        "akg:author": credit.author,
        "akg:attribution": credit.attribution,
        "akg:licence": credit.licence or UNKNOWN_LICENCE,
        "akg:restriction": list(credit.restrictions),
        "schema:license": iri(credit.licence_url) or credit.licence_url,
        "dcterms:source": iri(credit.source_url) or credit.source_url,
        "dcterms:date": credit.date,
    }
