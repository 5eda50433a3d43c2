"""Error messages for missing optional dependencies."""

import sys
from importlib.util import find_spec

from covey.exceptions import InputError

DASK_REQUIREMENT = "dask[array,dataframe,distributed]"


def format_install_command(*requirements: str) -> str:
    """The command that installs into the running interpreter, which may not be on PATH or have pip.

    It lists the packages directly, because requesting an extra would make the installer resolve covey on
    PyPI.
    """
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    arguments = [requirement if requirement.isalnum() else f'"{requirement}"' for requirement in requirements]
    return " ".join([installer, *arguments])


def make_missing_dependency_error(reason: str, *requirements: str) -> InputError:
    """`reason` is a sentence without its period, such as "t-SNE needs openTSNE"."""
    return InputError(f"{reason}. Install it with: {format_install_command(*requirements)}")
