import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from covey.cli import main


@pytest.mark.parametrize("stop_method", ["terminate", "kill"])
def test_serve_prints_one_url_and_removes_its_temporary_directory(stop_method):
    command = [sys.executable, "-m", "covey", "serve", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert "<title>covey</title>" in httpx.get(url, trust_env=False).text
            worker = psutil.Process(server.pid).children(recursive=True)[-1]
            assert (temporary_directory := Path(worker.cmdline()[-1])).is_dir()
        finally:
            getattr(server, stop_method)()
        assert server.stdout.read() == ""
    with suppress(psutil.NoSuchProcess):
        worker.wait(30)
    assert not temporary_directory.exists()


def test_unreadable_file_prints_an_error(tmp_path, capsys):
    assert main(["serve", str(tmp_path / "absent.csv")]) == 2
    assert capsys.readouterr().err.startswith("covey: Cannot read")
