import os
import shutil

import pytest

import aspectkg
from aspectkg.settings import Settings
from demo.sample import write_sample
from tests.support import make_model, serving

pytest_plugins = ["tests.servers"]


def pytest_configure():
    # Several processes share the cores, and threads that spin while they wait would starve them.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ASPECTKG_CACHE_FOLDER"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def sample_folder(sample, tmp_path_factory):
    """The demo's graph, made with the default models. Tests change only copies of it."""
    folder = tmp_path_factory.mktemp("built") / "graph"
    with aspectkg.open_graph(folder, create=True) as graph:
        assert graph.build(sample).ok
    return folder


@pytest.fixture
def own_folder(sample_folder, tmp_path):
    return shutil.copytree(sample_folder, tmp_path / "graph")


@pytest.fixture(scope="session")
def server(sample_folder, tmp_path_factory):
    folder = shutil.copytree(sample_folder, tmp_path_factory.mktemp("served") / "graph")
    with serving(folder) as running:
        yield running


@pytest.fixture(scope="session", params=["embedded", "http", "grpc"])
def sample_graph(request, sample_folder, tmp_path_factory):
    """The same graph in this process and behind a server, so each test holds for each."""
    if request.param == "http":
        target = request.getfixturevalue("server").url
    elif request.param == "grpc":
        target = request.getfixturevalue("server").grpc_url
    else:
        target = shutil.copytree(sample_folder, tmp_path_factory.mktemp("embedded") / "graph")
    with aspectkg.open_graph(target) as graph:
        yield graph


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Settings with a tiny model, for tests about storage and not about meaning."""
    return Settings(image_model=make_model(tmp_path_factory.mktemp("tiny")), precision="fp32")


@pytest.fixture
def graph(tmp_path, tiny):
    with aspectkg.open_graph(tmp_path / "graph", create=True, settings=tiny) as opened:
        yield opened
