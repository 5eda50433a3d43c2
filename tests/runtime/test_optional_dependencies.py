import sys

import pytest

from covey.runtime import optional_dependencies


@pytest.mark.parametrize(
    ("has_pip", "python", "installer"),
    [
        (True, "/env/python", "/env/python -m pip install"),
        (False, "/my env/python", 'uv pip install --python "/my env/python"'),
    ],
)
def test_install_command_targets_running_interpreter(monkeypatch, has_pip, python, installer):
    monkeypatch.setattr(sys, "executable", python)
    monkeypatch.setattr(optional_dependencies, "find_spec", lambda name: has_pip)
    assert (
        optional_dependencies.format_install_command("h5py", "dask[array]")
        == f'{installer} h5py "dask[array]"'
    )
