import json
import time
from queue import SimpleQueue

import httpx
import psutil
import pytest

from covey.web import worker_pool
from covey.web.worker_pool import WorkerPool

LONG_RUNNING_REQUEST = {
    "source": {"kind": "mixture", "n_clusters": 3, "n_points": 500, "n_dimensions": 2},
    "method": "block-gibbs",
    "params": {"n_clusters": 3, "n_sweeps": 10**7},
}


@pytest.fixture
def workers(tmp_path):
    pool = WorkerPool(tmp_path)
    yield pool
    pool.close()


def start_task(workers, name):
    messages = SimpleQueue()
    return workers.start_task(name, b"{}", messages.put), iter(lambda: messages.get(timeout=60), None)


def get_worker_process(workers):
    return psutil.Process(workers._workers["interactive"]._process.pid)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_crashed_worker_fails_its_task_and_is_replaced(workers):
    get_worker_process(workers).suspend()
    _, messages = start_task(workers, "offer")
    get_worker_process(workers).kill()
    assert b"worker process stopped" in b"".join(messages)
    assert b"kmeans" in b"".join(start_task(workers, "offer")[1])


def test_worker_is_killed_after_the_cancel_timeout(workers, monkeypatch):
    monkeypatch.setattr(worker_pool, "CANCEL_TIMEOUT_SECONDS", 0.05)
    process = get_worker_process(workers)
    process.suspend()
    cancel, _ = start_task(workers, "offer")
    cancel()
    wait_until(lambda: not process.is_running())


def test_batch_worker_starts_when_idle_after_a_result(workers, monkeypatch):
    monkeypatch.setattr(worker_pool, "PREWARM_DELAY_SECONDS", 0.01)
    assert "batch" not in workers._workers
    start_task(workers, "verdict")
    wait_until(lambda: "batch" in workers._workers)


def test_disconnect_cancels_the_task_and_keeps_the_worker(workbench):
    url = workbench.url.replace("?token=", "") + "/tasks/summary"
    with httpx.stream(
        "POST", url, content=json.dumps(LONG_RUNNING_REQUEST), trust_env=False, timeout=90
    ) as response:
        assert any(b"Sampling" in chunk for chunk in response.iter_bytes())
        worker = workbench._workers._workers["interactive"]
    wait_until(lambda: not worker._callbacks and not worker._cancelled_ids)
    assert worker.is_alive
