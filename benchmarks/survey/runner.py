"""Time calls in persistent worker processes, which are killed on timeout."""

import multiprocessing
import os
import pickle
import warnings
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle

from benchmarks.processes import kill_process_tree
from benchmarks.survey.subject import Implementation
from benchmarks.timing import get_peak_bytes, time_call

_REPEAT_SECONDS = 0.05  # a quick call is repeated for this long
_MAX_REPEATED_CALL_SECONDS = 1  # a slower call is not repeated


class Timing(NamedTuple):
    seconds: float  # the best of the runs, or the limit if it was stopped
    answer: Any = None
    peak_bytes: int = 0
    problem: str = ""  # "stopped", or why it failed


class WorkerProcess:
    """One contender's process, isolated from the others' threads and memory."""

    def __init__(self) -> None:
        self._process: Any = None

    def time_implementation(
        self,
        warm_up: Implementation,
        implementation: Implementation,
        timeout: float,
        setup_timeout: float = 120,
    ) -> Timing:
        """`timeout` limits the first run. `setup_timeout` limits the warm-up and the repeats."""
        if self._process is None:
            self._start_process()
        self._pipe.send_bytes(cloudpickle.dumps((warm_up, implementation)))
        try:
            self._receive_message(setup_timeout, "did not get ready")
            self._receive_message(timeout, "stopped")
            return Timing(*self._receive_message(setup_timeout, "hung when repeated"))
        except (_WorkerError, EOFError) as error:
            self.close()
            return Timing(timeout, problem=str(error) or "crashed")

    def close(self) -> None:
        if self._process is not None:
            kill_process_tree(self._process.pid)
            self._process.join()
        self._process = None

    def _start_process(self) -> None:
        # A fork server makes a new process cheap, and slow peers are killed often.
        has_forkserver = "forkserver" in multiprocessing.get_all_start_methods()
        context: Any = multiprocessing.get_context("forkserver" if has_forkserver else "spawn")
        context.set_forkserver_preload([__name__, "sklearn.cluster", "sklearn.mixture"])
        self._pipe, child_pipe = context.Pipe()
        self._process = context.Process(target=_serve_requests, args=(child_pipe,))
        self._process.start()
        child_pipe.close()

    def _receive_message(self, seconds: float, timeout_message: str) -> Any:
        message = self._pipe.recv() if self._pipe.poll(seconds) else timeout_message
        if isinstance(message, str):
            raise _WorkerError(message)
        return message


class _WorkerError(Exception):
    pass


def _serve_requests(pipe: Connection) -> None:
    warnings.simplefilter("ignore")  # peers warn on every repeat
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # one peer prints endlessly on duplicate rows
    while True:
        try:
            pipe.send(_run_timed(pipe, *pickle.loads(pipe.recv_bytes())))
        except EOFError:
            return
        except Exception as error:
            pipe.send(f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")


def _run_timed(
    pipe: Connection, warm_up: Implementation, implementation: Implementation
) -> tuple[float, Any, int]:
    """Signal the start and end of the first run, so that the timeout applies only to that run."""
    warm_up()()
    call = implementation()
    pipe.send(None)
    seconds, answer, peak_bytes = time_call(call)
    pipe.send(None)
    times = [seconds]
    while seconds < _MAX_REPEATED_CALL_SECONDS and (len(times) < 2 or sum(times[1:]) < _REPEAT_SECONDS):
        times.append(time_call(call).seconds)
    return min(times), answer, peak_bytes or get_peak_bytes()
