import pytest

from aspectkg import exports
from aspectkg.classifying import Scheme
from aspectkg.errors import InvalidInputError
from tests.collection.support import EX, load, write_collection
from tests.exports.support import ask, harbour, load_store, pairs
from tests.graph.support import image_id
from tests.objects.support import RESULTS, farm

PAIRS = "?e schema:identifier ?id; schema:image [schema:sha256 ?sha]"
WIKIDATA = "http://www.wikidata.org/entity/"


def test_every_transport_gives_the_graph(sample_graph, tmp_path):
    done = exports.write_rdf(sample_graph, tmp_path / "g.ttl")
    store, stats = load_store(tmp_path / "g.ttl"), sample_graph.stats()
    assert ask(store, PAIRS, "?id", "?sha") == pairs(sample_graph)
    assert len(ask(store, "?a akg:aspectOf ?e", "?a")) == stats.aspects + stats.subaspects
    assert len(ask(store, "?i schema:creditText ?c", "?i")) == stats.images
    assert done.entities == stats.entities


def test_any_text_survives_in_both_syntaxes(graph, tmp_path):
    harbour(graph, tmp_path / "in")
    graph.review("Port", image_id(2), "rejected", "Cranes")
    exports.write_rdf(graph, tmp_path / "g.ttl", base=EX)
    exports.write_rdf(graph, tmp_path / "g.nt", syntax="ntriples", base=EX)
    store = load_store(tmp_path / "g.ttl")
    assert set(store) == set(load_store(tmp_path / "g.nt"))
    assert ask(store, PAIRS, "?id", "?sha") == pairs(graph)
    assert ask(store, "?e schema:name ?n", "?n") == [(e.name,) for e in graph.iter_entities()]
    assert (graph.image(image_id(1)).credit,) in ask(store, "?i schema:creditText ?c", "?c")
    assert ask(store, "?e schema:sameAs ?q", "?e", "?q") == [
        (f"{EX}entity/Q44782", f"{WIKIDATA}Q44782")
    ]
    cranes = "?l oa:hasBody [skos:broader [skos:prefLabel 'Ships'@en]]; akg:author ?by"
    assert ask(store, cranes, "?by") == [("Studio 3",)]

    before = (tmp_path / "g.ttl").read_bytes()
    with pytest.raises(InvalidInputError, match="base"):
        exports.write_rdf(graph, tmp_path / "g.ttl", base="my site/")
    with pytest.raises(InvalidInputError, match="no entities"):
        exports.write_rdf(graph, tmp_path / "g.ttl", exports.Selection(types="planet"))
    with pytest.raises(InvalidInputError, match="is a folder"):
        exports.write_rdf(graph, tmp_path / "in")
    assert (tmp_path / "g.ttl").read_bytes() == before


def test_instances_have_their_boxes_and_categories(graph, tmp_path):
    farm(graph, tmp_path)
    graph.review("Barn", image_id(4), "rejected")
    done = exports.write_rdf(graph, tmp_path / "g.ttl")
    store = load_store(tmp_path / "g.ttl")
    found = ask(store, "?i oa:motivatedBy oa:classifying", "?i")
    assert len(found) == done.instances == len(RESULTS) - 1
    horses = """?i oa:hasBody [skos:closeMatch wd:Q726, wn30:02374451-n]; akg:confidence ?sure;
        oa:hasTarget [oa:hasSource [schema:sha256 ?sha]; oa:hasSelector [rdf:value ?box]]"""
    assert ask(store, horses, "?sure", "?sha", "?box") == [
        ("0.7", image_id(1), "xywh=40,0,30,30"),
        ("0.95", image_id(2), "xywh=0,40,30,30"),
    ]


def test_a_prediction_is_marked_and_is_no_fact_until_accepted(graph, tmp_path):
    load(graph, write_collection(tmp_path / "in"))
    graph.fill("technique", Scheme(labels=["velvet", "damask"]))
    named = "?o crm:P1_is_identified_by [crm:P190_has_symbolic_content ?id] ."
    made = "?o crm:P108i_was_produced_by [crm:P32_used_general_technique ?value]"
    assigned = "[] crm:P140_assigned_attribute_to ?o; akg:status ?status"

    def exported():
        done = exports.write_rdf(graph, tmp_path / "g.ttl")
        store = load_store(tmp_path / "g.ttl")
        statuses = ask(store, named + assigned, "?id", "?status")
        assert len(statuses) == done.attributes
        assert len(ask(store, "?o a crm:E22_Human-Made_Object", "?o")) == 4
        return dict(statuses), dict(ask(store, named + made, "?id", "?value"))

    statuses, facts = exported()
    assert statuses == {"001": "curator", "2": "predicted", "3": "predicted", "4": "curator"}
    assert (facts.keys(), facts["001"]) == ({"001", "4"}, f"{EX}velvet")
    graph.review_attribute("museum:2", "technique", "velvet", "accepted")
    graph.review_attribute("museum:3", "technique", "damask", "rejected")
    statuses, facts = exported()
    assert statuses == {"001": "curator", "2": "accepted", "4": "curator"}
    assert facts.keys() == statuses.keys()
