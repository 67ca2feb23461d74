import pytest

import aspectkg
from aspectkg.classifying import Scheme
from tests.classifying.pottery import LABELS, write_thesaurus


@pytest.fixture(scope="session")
def blank(tmp_path_factory):
    """An empty graph with the default models."""
    with aspectkg.open_graph(tmp_path_factory.mktemp("blank"), create=True) as graph:
        yield graph


@pytest.fixture(scope="session")
def thesaurus(tmp_path_factory):
    return write_thesaurus(tmp_path_factory.mktemp("pots"))


@pytest.fixture(scope="session")
def scheme(blank, thesaurus):
    return Scheme(labels=LABELS, knowledge=blank.index_knowledge(thesaurus=thesaurus))
