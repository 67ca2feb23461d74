from types import SimpleNamespace

import pytest

from aspectkg_gateway.keys import add_key


@pytest.fixture
def keys(tmp_path):
    file = tmp_path / "keys"
    return SimpleNamespace(
        file=file, read=add_key(file, "reader", "read"), write=add_key(file, "writer", "write")
    )
