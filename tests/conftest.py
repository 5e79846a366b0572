import pytest
from sklearn import config_context
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def _one_native_thread():
    """Test workers already fill the cores, and OpenMP's waiting threads would spin against them."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield
