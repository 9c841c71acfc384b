import os
import signal

import pytest
import standin
from hypothesis import HealthCheck, settings

import gpuprim as gp

# SciPy reads this as it is imported, and tests/clients needs it.
os.environ["SCIPY_ARRAY_API"] = "1"

pytest.register_assert_rewrite(
    "clients", "paging", "plain_torch", "products", "reference", "support", "twins", "windows"
)


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail if there is no GPU")
    parser.addoption("--huge", action="store_true", help="also run the tests marked huge")
    parser.addoption("--examples", type=int, default=100, help="for each random test")
    parser.addoption("--seed", type=int, default=0, help="for the order of simulated streams")
    parser.addoption("--most-seconds", type=int, default=120, help="for each simulated test")
    parser.addoption("--every-kernel", action="store_true", help="fail unless all were simulated")


def pytest_configure(config):
    # A shell starts a background job with Ctrl-C ignored, and some tests send it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    settings.register_profile(
        "seeded",
        max_examples=config.getoption("--examples"),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")
    if standin.IS_LINKED:
        config.pluginmanager.register(standin)
    elif config.getoption("--every-kernel"):
        raise pytest.UsageError("--every-kernel needs a build with GPUPRIM_CUDA=standin")
    if config.getoption("--require-gpu"):
        try:
            with gp.use_device("cuda"):
                pass
        except gp.CudaError as reason:
            raise pytest.UsageError(f"--require-gpu: {reason}") from None


def pytest_runtest_setup(item):
    if item.get_closest_marker("huge") and not item.config.getoption("--huge"):
        pytest.skip("needs --huge")


def pytest_itemcollected(item):
    if item.get_closest_marker("gpu"):
        item.add_marker(gp.testing.requires_gpu)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def engine(request):
    """Runs the test once with each engine as the default device."""
    with gp.use_device(request.param):
        yield request.param


@pytest.fixture(autouse=True)
def _restore_settings():
    previous = gp.configure()
    yield
    gp.configure(**previous)
