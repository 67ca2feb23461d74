import pytest

from tests.stores import backends


@pytest.fixture(params=backends.BLOBS)
def blobs(request):
    yield from request.param(request)


@pytest.fixture(params=backends.VECTORS)
def vectors(request):
    yield from request.param(request)


@pytest.fixture(params=backends.SQL)
def sql(request):
    yield from request.param(request)


@pytest.fixture
def metadata(sql):
    return sql[0]


@pytest.fixture
def jobs(sql):
    return sql[1]
