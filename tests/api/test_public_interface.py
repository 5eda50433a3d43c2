"""Public functions and methods can be introspected, and the examples in their docstrings run."""

import doctest
import inspect
import pkgutil
from importlib import import_module

import pytest

import covey
import covey.api

API_MODULES = [
    import_module(f"covey.api.{module.name}") for module in pkgutil.iter_modules(covey.api.__path__)
]
DOCTESTS = [test for module in API_MODULES for test in doctest.DocTestFinder().find(module) if test.examples]


def list_public_members(namespace):
    return [getattr(namespace, name) for name in dir(namespace) if not name.startswith("_")]


def list_public_functions():
    """The exported functions, and the methods of the exported classes and of the result classes."""
    members = list_public_members(covey)
    for package in (covey.metrics, covey.datasets):
        members += [getattr(package, name) for name in package.__all__]
    classes = [member for member in members if inspect.isclass(member)]
    for module in API_MODULES:
        module_classes = filter(inspect.isclass, list_public_members(module))
        classes += [cls for cls in module_classes if cls.__module__ == module.__name__]
    for cls in classes:
        members += [cls.__init__, *list_public_members(cls)]
    return [member for member in members if inspect.isfunction(member) or inspect.ismethod(member)]


def test_signature_of_every_public_function_evaluates():
    """Annotations are evaluated on access, so one imported under TYPE_CHECKING must be quoted."""
    functions = list_public_functions()
    assert {covey.cluster, covey.Result.plot} <= set(functions)
    errors = {}
    for function in functions:
        try:
            inspect.signature(function)
        except NameError as error:
            errors[f"{function.__module__}.{function.__qualname__}"] = str(error)
    assert errors == {}


def test_every_api_function_documents_its_parameters_and_has_an_example():
    functions = filter(inspect.isfunction, list_public_members(covey))
    functions = [function for function in functions if function.__module__.startswith("covey.api.")]
    assert covey.cluster in functions
    for function in functions:
        docstring = inspect.getdoc(function)
        parameter_section = docstring.partition("\nParameters\n")[2].partition("\nReturns\n")[0]
        entries = [
            line.partition(" : ")[0] for line in parameter_section.splitlines()[1:] if line[:1].strip()
        ]
        documented_names = {name.lstrip("*") for entry in entries for name in entry.split(", ")}
        assert documented_names == set(inspect.signature(function).parameters), function.__name__
        assert "\nExamples\n" in docstring, function.__name__


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_docstring_example_runs(test, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test.globs = {}  # an example must not depend on its module's imports
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
