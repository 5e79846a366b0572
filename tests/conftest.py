import pytest
from sklearn import config_context
from threadpoolctl import threadpool_limits

from kinfold import _compiled


@pytest.fixture(autouse=True, scope="session")
def _one_native_thread():
    """Test workers already fill the cores, and OpenMP's waiting threads would spin against them."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def kernels(monkeypatch):
    """No job is small, so the kernels run."""
    monkeypatch.setattr(_compiled, "_SMALL_ROWS", 0)


@pytest.fixture(params=["plain", "kernels"])
def plain_and_kernels(request):
    if request.param == "kernels":
        request.getfixturevalue("kernels")


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield
