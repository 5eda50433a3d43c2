"""Checkpoints of finished runs, from which an interrupted sweep resumes.

A run's file is named by a hash of the prepared data, the method, its parameters and covey's own code.
A change to any of them gives another name, so a stale checkpoint is never read.
"""

import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from covey.comparison.sweeps.planning import DistanceMultiple
from covey.comparison.sweeps.runs import Run
from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.registry import METHODS
from covey.pipeline.units import convert_params_to_prepared_units
from covey.preprocessing.preprocessor import Preprocessor
from covey.runtime import check_writable, write_atomically
from covey.runtime.memoization import compute_fingerprint

_MAX_STORE_AGE_SECONDS = 24 * 3600


class CheckpointStore:
    def __init__(self, directory: Path) -> None:
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                t"Cannot store runs in {directory}: {error.strerror}. "
                t"Give {Option('store')} another directory."
            ) from None
        check_writable(directory / "run.npz")
        self._directory = directory

    def get_run_path(self, content_hash: str, run: Run, preprocessor: Preprocessor) -> Path:
        given = convert_params_to_prepared_units(
            dict(sorted(run.given.items())), METHODS[run.method].parameters, preprocessor
        )
        fingerprint = compute_fingerprint(_hash_source_code(), content_hash, run.method, given)
        return self._directory / f"{fingerprint}.npz"


def prepare_temporary_store(*key: object) -> Path | None:
    """The checkpoint directory for `key` in the user's cache, or None if unwritable. Old ones are removed."""
    from covey.runtime.jit_cache import get_cache_directory

    directory = get_cache_directory() / "sweeps" / compute_fingerprint(*key)
    try:
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    for sibling in directory.parent.iterdir():
        with suppress(OSError):  # another command has just removed it
            if sibling != directory and time.time() - sibling.stat().st_mtime > _MAX_STORE_AGE_SECONDS:
                shutil.rmtree(sibling)
    return directory if os.access(directory.parent, os.W_OK) else None


def load_run(path: Path, planned_run: Run) -> Run | None:
    """`planned_run` completed from its checkpoint, or None if the file is missing or corrupt."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            metadata = json.loads(arrays["facts"].item())
            labels = arrays["labels"]
    except OSError, ValueError, KeyError, EOFError, BadZipFile:
        return None
    return replace(
        planned_run,
        given={**planned_run.given, **metadata["distances"]},
        seconds=metadata["seconds"],
        params=metadata["params"],
        compact_labels=labels,
    )


def save_run(path: Path, planned_run: Run, run: Run) -> None:
    """Write the checkpoint of `run`. A run that failed or timed out gets none, so that it is retried."""
    if run.compact_labels is None:
        return
    distances = {
        name: run.given[name]
        for name, value in planned_run.given.items()
        if isinstance(value, DistanceMultiple)
    }
    metadata = json.dumps({"seconds": run.seconds, "params": run.params, "distances": distances})
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # a concurrent command may have removed it
    with write_atomically(path) as temporary_path:
        np.savez(temporary_path, facts=metadata, labels=run.compact_labels)


@cache
def _hash_source_code() -> str:
    """A fingerprint of NumPy's version and of covey's modules and model weights."""
    package_directory = Path(__file__).parents[2]
    paths = sorted(path for path in package_directory.rglob("*") if path.suffix in (".py", ".npz"))
    return compute_fingerprint(np.__version__, [path.read_bytes() for path in paths])
