import dask
import pytest

from complik._partitions import tables


@pytest.fixture(autouse=True)
def small_parts_that_are_never_gathered(monkeypatch):
    """A test that passes has thus really added up parts."""
    monkeypatch.setattr(tables, "LEAST_ROWS", 1)
    with dask.config.set({"scheduler": "synchronous", "complik.gather-limit": 0}):
        yield
