import pytest

from tests.stores import backends


@pytest.fixture(params=backends.BLOBS)
def blobs(request):
    yield from request.param(request)
