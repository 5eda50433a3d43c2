"""Calling an isolated peer from the benchmark's own environment."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.timing import TimedResult

_DIRECTORY = Path(__file__).parent
INTERPRETER = _DIRECTORY / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def make_isolated_peer(name: str, **params: Any) -> Callable[[Any, int], TimedResult]:
    """A contender that runs `server.PEERS[name]` with `params`."""
    return partial(call_isolated_peer, name, **params)


def call_isolated_peer(name: str, points: Any, seed: int, **params: Any) -> TimedResult:
    server = start_server()
    assert server.stdin and server.stdout
    pickle.dump((name, points, seed, params), server.stdin, protocol=5)
    server.stdin.flush()
    response: TimedResult | str = pickle.load(server.stdout)
    if isinstance(response, str):
        raise RuntimeError(response)
    return response


@cache
def start_server() -> "subprocess.Popen[bytes]":
    """The server exits when this process closes its stdin."""
    if not INTERPRETER.exists():
        raise ModuleNotFoundError(
            "The isolated peers are missing. Run: uv sync --project benchmarks/isolated"
        )
    command = [str(INTERPRETER), "-m", "benchmarks.isolated.server"]
    return subprocess.Popen(command, cwd=_DIRECTORY.parents[1], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
