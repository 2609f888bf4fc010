"""The benchmarks are too slow to run here, but they use inner names, which may change under them."""

import importlib
import pkgutil

import pytest

import benchmarks

OWN_ENVIRONMENT = {"mechanics"}  # It imports the peer, which we do not depend on.
MODULES = sorted({module.name for module in pkgutil.iter_modules(benchmarks.__path__)} - OWN_ENVIRONMENT)


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_finds_every_name_that_it_imports(name):
    module = importlib.import_module(f"benchmarks.{name}")
    assert module.__doc__, "Each says what it measures."
