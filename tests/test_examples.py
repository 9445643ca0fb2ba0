"""The examples in the public API's docstrings."""

import doctest
import importlib
import pkgutil

import pytest

PUBLIC = ("bandit", "cleaning", "client", "errors", "labelled", "policies", "settings")


def modules(name):
    yield (top := importlib.import_module(name))
    for found in pkgutil.walk_packages(getattr(top, "__path__", []), f"{name}."):
        yield importlib.import_module(found.name)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run_as_shown(name, http, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"url": str(http.base_url), "key": http.replica.keyring.local_token}
    results = [doctest.testmod(module, extraglobs=names) for module in modules(f"tactful.{name}")]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
