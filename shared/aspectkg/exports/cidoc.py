"""A collection's records in CIDOC-CRM 7."""

from pyoxigraph import Literal, NamedNode

from aspectkg.attributes import Attribute, AttributeStatus
from aspectkg.domain import EntityDetail
from aspectkg.exports.terms import Triples, Value, about, in_language, iri, minted, term
from aspectkg.names import digest

STATUSES: list[AttributeStatus] = ["curator", "accepted", "predicted"]

# For the properties that the CRM has: its own, the value's class, and whether it is the making's.
_KNOWN = {
    "material": ("crm:P45_consists_of", "crm:E57_Material", False),
    "type": ("crm:P2_has_type", "crm:E55_Type", False),
    "technique": ("crm:P32_used_general_technique", "crm:E55_Type", True),
    "place": ("crm:P7_took_place_at", "crm:E53_Place", True),
}


def record(base: str, subject: NamedNode, entity: EntityDetail, pictures: list[Value]) -> Triples:
    collection, _, own_id = entity.id.partition(":")
    identifier, title = (minted(base, kind, entity.id) for kind in ("identifier", "title"))
    holding = minted(base, "collection", collection)
    yield from about(
        subject,
        "crm:E22_Human-Made_Object",
        {
            "crm:P1_is_identified_by": identifier,
            "crm:P102_has_title": title,
            "crm:P3_has_note": in_language(entity.text, entity.language),
            "crm:P46i_forms_part_of": holding,
            "crm:P138i_has_representation": pictures,
        },
    )
    yield from about(identifier, "crm:E42_Identifier", {"crm:P190_has_symbolic_content": own_id})
    name = in_language(entity.name, entity.language)
    yield from about(title, "crm:E35_Title", {"crm:P190_has_symbolic_content": name})
    yield from about(holding, "crm:E78_Curated_Holding", {"rdfs:label": collection})


def attribute(base: str, subject: NamedNode, found: Attribute) -> Triples:
    """Every value is an assignment. Only one that a person stands behind is also a plain fact."""
    value = iri(found.uri) or minted(base, "value", found.property, found.value)
    kind = minted(base, "property", found.property)
    name = digest(found.entity_id, found.property, found.value, found.uri, found.status)
    agent = minted(base, "agent", "classifier") if found.status != "curator" else None
    decided = found.decided_at
    when = Literal(decided.isoformat(), datatype=term("xsd:dateTime")) if decided else None
    yield from about(
        minted(base, "assignment", name),
        "crm:E13_Attribute_Assignment",
        {
            "crm:P140_assigned_attribute_to": subject,
            "crm:P177_assigned_property_of_type": kind,
            "crm:P141_assigned": value,
            "crm:P3_has_note": [str(evidence) for evidence in found.evidence],
            "akg:status": found.status,
            "akg:stated": found.stated,
            "akg:confidence": found.confidence,
            "akg:guessed": found.guessed or None,
            "prov:wasAttributedTo": agent,
            "dcterms:dateAccepted": when,
        },
    )
    if agent:
        yield from about(agent, "prov:SoftwareAgent", {"rdfs:label": "AspectKG's classifier"})
    yield from about(kind, "crm:E55_Type", {"rdfs:label": found.property})
    predicate, value_class, of_making = _KNOWN.get(found.property, ("", "", False))
    yield from about(value, value_class, {"rdfs:label": found.value})
    if found.status == "predicted":
        return

    pair = minted(base, "attribute", name)
    yield from about(subject, "", {"schema:additionalProperty": pair})
    facts: dict[str, Value] = {"schema:name": found.property, "schema:value": found.value}
    yield from about(pair, "schema:PropertyValue", facts)
    if of_making:
        making = minted(base, "production", found.entity_id)
        yield from about(subject, "", {"crm:P108i_was_produced_by": making})
        yield from about(making, "crm:E12_Production", {predicate: value})
    elif predicate:
        yield from about(subject, "", {predicate: value})
