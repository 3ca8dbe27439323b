"""Real models, each loaded once, and `--tiny-caches`. A test that uses a model is marked."""

import pytest

MODELS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "t5": "google-t5/t5-small",
}
TINY_CACHE_BYTES = 4096


def pytest_addoption(parser):
    parser.addoption("--tiny-caches", action="store_true", help="evict cached tables constantly")


def pytest_configure(config):
    if config.getoption("--tiny-caches"):
        from grammarx.engine import compiler

        build = compiler.Automaton
        compiler.Automaton = lambda *args: build(*args[:-1], min(args[-1], TINY_CACHE_BYTES))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if MODELS.keys() & getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.model)


@pytest.fixture
def usual_caches(pytestconfig):
    """For a test that counts work or cached bytes, or needs two matchers on one engine."""
    if pytestconfig.getoption("--tiny-caches"):
        pytest.skip("it relies on what stays cached")


def _load(fixture):
    import grammarx as gx

    return gx.Model(MODELS[fixture], device="cpu")


@pytest.fixture(scope="session")
def smollm2():
    return _load("smollm2")


@pytest.fixture(scope="session")
def gpt2():
    return _load("gpt2")


@pytest.fixture(scope="session")
def t5():
    return _load("t5")
