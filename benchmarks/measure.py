"""Run each of a job's contenders in its own process, and compare the results."""

import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks import worker
from benchmarks.job import Data, Job
from benchmarks.processes import kill_process_tree
from benchmarks.table import Row, format_duration

_ROOT = Path(__file__).parent.parent
_MIN_SCALED_ROWS = 1000


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float | None = None  # the median; None if no run finished
    quality: float = float("nan")
    peak_bytes: int = 0
    problem: str = ""

    def __str__(self) -> str:
        if self.seconds is None:
            return f"{self.name}: {self.problem}"
        statistics = (
            f"{format_duration(self.seconds)}, quality {self.quality:.4g}, {self.peak_bytes / 1e6:.0f} MB"
        )
        return f"{self.name}: {statistics}" + (f" ({self.problem})" if self.problem else "")


def run_job(module: str, job: Job, scale: float, time_limit: float) -> Row:
    """Run `job`, which is in the `JOBS` of `module`. Each contender's statistics are printed to stderr."""
    min_rows = min(job.rows, _MIN_SCALED_ROWS)
    n_rows = max(round(job.rows * scale), min_rows)
    data = job.make(n_rows)
    print(f"{job.name}, {n_rows:,} rows", file=sys.stderr)
    outcomes = []
    with TemporaryDirectory() as directory:
        data_file = Path(directory, "data")
        with data_file.open("wb") as file:
            pickle.dump((job.make(max(n_rows // 20, min_rows)).points, data.points), file, protocol=5)
        for name in job.contenders:
            runs, problem = _run_worker([module, job.name, name], data_file, time_limit)
            outcomes.append(_summarize_runs(name, job, data, runs, problem))
            print(f"  {outcomes[-1]}", file=sys.stderr)
    return compare_outcomes(job, n_rows, outcomes[0], outcomes[1:])


def compare_outcomes(job: Job, n_rows: int, covey_outcome: Outcome, peers: list[Outcome]) -> Row:
    title = f"{job.title}; {n_rows:,} rows"
    problems = [
        f"{outcome.name}: {outcome.problem}" for outcome in (covey_outcome, *peers) if outcome.problem
    ]
    fastest_peer = min(peers, key=lambda peer: peer.seconds or float("inf"))
    if covey_outcome.seconds is None or fastest_peer.seconds is None:
        covey_duration = "" if covey_outcome.seconds is None else format_duration(covey_outcome.seconds)
        return Row(job.name, title, covey_duration, target=f"{job.target:g}x", verdict="; ".join(problems))
    ratio = fastest_peer.seconds / covey_outcome.seconds
    checks = {
        "speed": ratio >= job.target,
        "quality": job.quality.is_acceptable(covey_outcome.quality, fastest_peer.quality),
    }
    missed = " and ".join(name for name, passed in checks.items() if not passed)
    return Row(
        job.name,
        title,
        covey=format_duration(covey_outcome.seconds),
        peer=f"{format_duration(fastest_peer.seconds)} ({fastest_peer.name})",
        ratio=f"{ratio:.2f}x",
        target=f"{job.target:g}x",
        quality=f"{job.quality.name} {covey_outcome.quality:.4g} / {fastest_peer.quality:.4g}",
        memory=f"{covey_outcome.peak_bytes / 1e6:.0f} / {fastest_peer.peak_bytes / 1e6:.0f}",
        verdict="; ".join([f"missed: {missed}" if missed else "met", *problems]),
    )


def _run_worker(names: list[str], data_file: Path, time_limit: float) -> tuple[list[worker.Run], str]:
    """Return the completed runs and an error description, which is empty on success."""
    results_directory = Path(mkdtemp(dir=data_file.parent))
    command = [sys.executable, "-m", worker.__name__, *names, str(data_file), str(results_directory)]
    with subprocess.Popen(
        command, cwd=_ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            stderr = process.communicate(timeout=time_limit)[1]
        except subprocess.TimeoutExpired:
            kill_process_tree(process.pid)
            runs = _load_runs(results_directory)
            return runs, f"stopped at {time_limit:g} s with {len(runs)} of its runs done"
    if process.returncode == 0:
        return _load_runs(results_directory), ""
    print(stderr, end="", file=sys.stderr)
    return [], "not installed" if process.returncode == worker.MISSING_STATUS else "failed"


def _load_runs(directory: Path) -> list[worker.Run]:
    return [worker.Run(*pickle.loads(path.read_bytes())) for path in sorted(directory.glob("*.run"))]


def _summarize_runs(name: str, job: Job, data: Data, runs: list[worker.Run], problem: str) -> Outcome:
    if not runs:
        return Outcome(name, problem=problem)
    quality = median(job.quality.score(data, run.answer) for run in (runs if job.seeded else runs[:1]))
    return Outcome(name, median(run.seconds for run in runs), quality, runs[-1].peak_bytes, problem)
