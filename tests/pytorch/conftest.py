import pytest


@pytest.fixture(autouse=True)
def _private_compiler_cache(tmp_path_factory, monkeypatch):
    """PyTorch's cache does not know when one of our gradients has changed."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
