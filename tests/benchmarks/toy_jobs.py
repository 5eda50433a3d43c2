"""Jobs whose contenders misbehave in known ways."""

import time

import numpy as np

from benchmarks.job import Data, Job, Quality, estimator


def allocate_memory(points, seed):
    return np.ones(25_000_000).max() * 100


def hang_on_second_seed(points, seed):
    time.sleep(600 * seed)
    return 7


def make_job(name, covey_value, peers):
    answer = Quality("answer", lambda data, answer: answer)
    return Job(name, name, 10, lambda n_rows: Data(np.zeros(n_rows)), covey_value, peers, answer)


PEERS = {
    "absent": estimator("no_such_peer.Model"),
    "broken": lambda points, seed: 1 / 0,
    "hungry": allocate_memory,
}
JOBS = [
    make_job("mixed", lambda points, seed: [9, 1, 2, 50, 3][seed], PEERS),
    make_job("stalling", hang_on_second_seed, {"absent": PEERS["absent"]}),
]
