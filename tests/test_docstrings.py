"""The examples in the docstrings of the public functions."""

import doctest
import inspect

import pytest

import splicewood
from splicewood import dollo
from splicewood.app.figure.export import export_figure

PUBLIC_OBJECTS = [getattr(module, name) for module in (splicewood, dollo) for name in module.__all__]
PUBLIC_FUNCTIONS = [*filter(inspect.isfunction, PUBLIC_OBJECTS), export_figure]


@pytest.mark.parametrize(
    "function", PUBLIC_FUNCTIONS, ids=lambda function: f"{function.__module__}.{function.__name__}"
)
def test_docstring_example_passes(function, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(function.__doc__, {}, function.__name__, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0
