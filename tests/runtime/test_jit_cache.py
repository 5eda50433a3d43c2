"""Each `load_kernel` call reimports the kernels, so only the disk cache persists, as between processes."""

import importlib
import sys

import pytest

HELPER = """
from covey.runtime import kernel
FACTOR = {factor}

@kernel(inline={inline})
def scaled(x):
    return FACTOR * x {extra}
"""
CALLER = """
from covey.runtime import kernel
{imports}

@kernel
def outer(x):
    return {call}
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("COVEY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load_kernel(
        factor="2", extra="", inline=True, imports="from cache_helper import scaled", call="scaled(x)"
    ):
        (tmp_path / "cache_helper.py").write_text(HELPER.format(factor=factor, extra=extra, inline=inline))
        (tmp_path / "cache_caller.py").write_text(CALLER.format(imports=imports, call=call))
        for name in ("cache_helper", "cache_caller"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        return importlib.import_module("cache_caller").outer

    return load_kernel


def is_cache_hit(function):
    return bool(function._dispatcher.stats.cache_hits)


def test_second_import_hits_cache(load_kernel):
    first, second = load_kernel(), load_kernel()
    assert (first(3.0), second(3.0)) == (6, 6)
    assert not is_cache_hit(first)
    assert is_cache_hit(second)


def test_each_signature_has_separate_cache_file(load_kernel):
    assert type(load_kernel()(3)) is int
    assert load_kernel()(0.25) == 0.5


@pytest.mark.parametrize("inline", [True, False])
def test_callee_or_constant_change_invalidates_cache(load_kernel, inline):
    assert load_kernel(inline=inline)(3.0) == 6
    assert load_kernel(inline=inline, extra="+ 1")(3.0) == 7
    assert load_kernel(inline=inline, factor="100")(3.0) == 300


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("import cache_helper", "cache_helper.scaled(x)"),
        ("import cache_helper", "cache_helper.FACTOR * x"),
        ("from cache_helper import scaled", "(lambda y: scaled(y))(x)"),
        ("from cache_helper import FACTOR\nPAIR = (FACTOR, (1, 2))", "PAIR[0] * x"),
    ],
)
def test_indirect_reference_change_invalidates_cache(load_kernel, imports, call):
    assert load_kernel(imports=imports, call=call)(3.0) == 6
    assert load_kernel(imports=imports, call=call, factor="100")(3.0) == 300


@pytest.mark.parametrize("corrupt", [lambda content: content[:100], lambda content: content[:-1] + b"?"])
def test_corrupt_cache_file_is_recompiled_and_replaced(load_kernel, tmp_path, corrupt):
    load_kernel()(3.0)
    (cache_file,) = (tmp_path / "cache").iterdir()
    cache_file.write_bytes(corrupt(cache_file.read_bytes()))
    recompiled = load_kernel()
    reloaded = load_kernel()
    assert (recompiled(3.0), reloaded(3.0)) == (6, 6)
    assert not is_cache_hit(recompiled)
    assert is_cache_hit(reloaded)


def test_kernels_run_without_writable_cache(load_kernel, tmp_path):
    (tmp_path / "cache").write_text("a regular file at the cache directory's path")
    assert load_kernel()(3.0) == 6
