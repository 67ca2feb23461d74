import pytest

from benchmarks.data import DATA

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set ASPECTKG_DATA to the real data")
