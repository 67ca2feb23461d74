import inspect
import subprocess

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from aspectkg.articles import Article, Placement, Section
from aspectkg.errors import InvalidInputError
from aspectkg.graph import Graph
from aspectkg.harvesting import WebRequest
from aspectkg.rpc import codec, contracts
from aspectkg.rpc.methods import methods_of
from aspectkg.v1 import common_pb2, graph_pb2
from tests.rpc.stubs import PROTOS, ROOT, generate
from tests.servers import need

CONTRACTS = {n: c for n, c in vars(contracts).items() if isinstance(c, contracts.Contract)}


def method(contract, name):
    return next(m for m in methods_of(*contract) if m.name == name)


def test_the_protos_pass_buf_lint():
    subprocess.run([need("buf"), "lint"], cwd=PROTOS, check=True)


def test_the_stubs_are_those_of_the_protos(tmp_path):
    generate(tmp_path)
    fresh, kept = (
        {file.name: file.read_text() for file in folder.glob("aspectkg/v1/*_pb2.py")}
        for folder in (tmp_path, ROOT / "shared")
    )
    assert fresh == kept, "Run `make protos`."


@pytest.mark.parametrize("name", CONTRACTS)
def test_a_proto_has_every_method_and_field_of_its_interface(name):
    interface = CONTRACTS[name].interface
    carried = {m.name for m in methods_of(*CONTRACTS[name])}
    declared = {n for n, _ in inspect.getmembers(interface, inspect.isfunction) if n[0] != "_"}
    wanted = Graph.__abstractmethods__ if interface is Graph else declared
    assert wanted - carried <= {"close", "models"}


def test_a_field_on_one_side_only_is_found():
    class Hit(BaseModel):
        id: str
        score: float
        rank: int

    with pytest.raises(codec.MismatchError, match="rank"):
        codec.record(codec.members_of(Hit), common_pb2.Hit.DESCRIPTOR)


def test_an_unset_field_takes_the_default_and_an_empty_one_stays_empty():
    search, estimate = method(contracts.GRAPH, "search"), method(contracts.GRAPH, "estimate")
    read = search.read_request(graph_pb2.SearchRequest(text="").SerializeToString())
    assert (read["text"], read["image"], read["limit"]) == ("", None, 10)
    for request in (WebRequest(), WebRequest(engines=[], safe_search=False)):
        assert estimate.read_request(estimate.write_request([request], {})) == {"request": request}


SECTIONS = st.builds(
    Section,
    text=st.text(),
    images=st.lists(st.builds(Placement, licence=st.text(), score=st.floats(0, 1)), max_size=2),
)
ARTICLES = st.builds(
    Article,
    revision=st.none() | st.integers(0, 2**62),
    modified=st.none() | st.datetimes(timezones=st.timezones()).filter(lambda t: 1 < t.year < 9999),
    choices=st.dictionaries(st.text(), st.integers(-(2**62), 2**62) | st.booleans() | st.text()),
    sections=st.lists(SECTIONS, max_size=3),
)


@given(st.none() | ARTICLES)
@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
def test_an_article_crosses_the_wire_unchanged(article):
    stored = method(contracts.METADATA, "stored_article")
    assert stored.read_response(stored.write_response(article)) == article


@given(st.binary(max_size=40))
@settings(derandomize=True, max_examples=200, deadline=None)
def test_any_bytes_are_a_request_or_invalid_input(data):
    for each in (method(contracts.GRAPH, "submit"), method(contracts.VECTORS, "upsert")):
        try:
            assert isinstance(each.read_request(data), dict)
        except InvalidInputError as error:
            assert str(error)


def test_vectors_travel_as_four_bytes_a_number():
    vectors = np.random.default_rng(0).random((100, 512), np.float32)
    embed = method(contracts.EMBEDDER, "embed_queries")
    data = embed.write_response(vectors)
    assert len(data) < vectors.nbytes + 32
    assert np.array_equal(embed.read_response(data), vectors)
