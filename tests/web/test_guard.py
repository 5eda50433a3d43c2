import sys
from queue import SimpleQueue
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

import covey
from covey.exceptions import InputError
from covey.web.uploads import UploadStore


@pytest.fixture
def client(workbench):
    origin, token = workbench.url.split("/?token=")
    with httpx.Client(base_url=origin, trust_env=False, timeout=60) as client:
        client.token = token
        yield client


def test_server_listens_on_loopback_only(workbench):
    port = urlsplit(workbench.url).port
    connections = psutil.Process().net_connections()
    assert {
        connection.laddr.ip
        for connection in connections
        if connection.status == "LISTEN" and connection.laddr.port == port
    } == {"127.0.0.1"}


@pytest.mark.parametrize("wrong_token", ["", "wrong", "é"])
def test_requests_without_the_token_are_rejected(client, wrong_token):
    assert client.get("/", params={"token": client.token}).status_code == 200
    assert client.get(f"/{client.token}/static/js/main.js").status_code == 200
    responses = [
        client.get("/", params={"token": wrong_token}),
        client.get(f"/{wrong_token}x/static/js/main.js"),
        client.post(f"/{client.token[:-1]}{wrong_token}/tasks/offer", json={}),
        client.post(f"/{wrong_token}x/upload", content=b"1,2"),
    ]
    assert [response.status_code for response in responses] == [403] * 4
    assert not any(client.token in response.text for response in responses)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "other.example.org"}, 403),
        ({"host": "127.0.0.1.example.org"}, 403),
        ({"host": "other.example.org", "origin": "http://other.example.org"}, 403),
        ({"origin": "https://other.example.org"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "hub.example.org", "origin": "https://hub.example.org:1"}, 403),
        ({"host": "localhost:9", "origin": "http://localhost:9"}, 200),  # through a tunnel
        ({"host": "hub.example.org", "origin": "https://hub.example.org"}, 200),
        ({"origin": "https://hub.example.org"}, 200),  # through a proxy that rewrites Host
    ],
)
def test_host_and_origin_must_be_allowed(client, headers, status):
    assert client.get(f"/{client.token}/static/logo.svg", headers=headers).status_code == status


@pytest.mark.parametrize("name", ["..%2Fapp.py", "%2E%2E/guard.py", "js/..%2F..%2Fapp.py", "..%5Capp.py"])
def test_static_route_rejects_path_traversal(client, name):
    assert client.get(f"/{client.token}/static/{name}").status_code == 404


def test_browser_opens_a_single_use_url(client, workbench, monkeypatch):
    opened_urls = SimpleQueue()
    monkeypatch.setattr("webbrowser.open", opened_urls.put)
    workbench.open()
    assert client.token not in (url := opened_urls.get(timeout=10))
    assert client.get(url, follow_redirects=True).url == workbench.url
    assert client.get(url).status_code == 403


def test_source_cannot_name_a_file_path(client, birds_file):
    sources = [
        {"kind": "upload", "key": str(birds_file)},
        {"kind": "upload", "key": f"../{birds_file.parent.name}"},
        {"kind": "upload", "key": "*"},
        {"kind": "gallery", "name": str(birds_file)},
        {"kind": "file", "path": str(birds_file)},
        str(birds_file),
    ]
    for source in sources:
        response = client.post(f"/{client.token}/tasks/data", json={"source": source}).content
        assert b'"error"' in response and b"wing" not in response


def test_upload_file_name_is_sanitized(client, workbench):
    key = client.post(f"/{client.token}/upload", params={"name": "../..\\x/../a:b.csv"}, content=b"1").json()[
        "key"
    ]
    assert [path.name for path in (workbench._uploads.directory / key).iterdir()] == ["a_b.csv"]


@pytest.mark.parametrize("has_content_length", [True, False])
def test_oversized_upload_is_rejected_and_deleted(client, workbench, has_content_length):
    before, body = set(workbench._uploads.directory.iterdir()), b"1" * 200_001
    response = client.post(f"/{client.token}/upload", content=body if has_content_length else iter([body]))
    assert response.status_code == 413 and "limit of 0.2 MB" in response.json()["error"]
    assert set(workbench._uploads.directory.iterdir()) == before


def test_preflight_rejects_an_upload_larger_than_free_space(client, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda directory: SimpleNamespace(free=1000))
    assert client.post(f"/{client.token}/upload", params={"size": 1000}).json() == {}
    assert "No space left" in client.post(f"/{client.token}/upload", params={"size": 1001}).json()["error"]


def test_oldest_uploads_are_evicted():
    async def iter_chunks():
        yield b"x" * 10

    uploads = UploadStore(max_upload_bytes=10)
    for _ in range(6):
        with pytest.raises(StopIteration) as completion:  # it never suspends, so it needs no event loop
            uploads.save_upload("a.csv", iter_chunks()).send(None)
    stored_keys = [path.name for path in uploads.directory.iterdir()]
    uploads.close()
    assert len(stored_keys) == 4 and completion.value.value in stored_keys


def test_invalid_arguments_raise_at_startup(workbench, tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        covey.serve(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Did you mean 'sheet'"):
        covey.serve([[1.0]], shet=1)
    if sys.platform != "win32":
        with pytest.raises(InputError, match="Cannot listen"):
            covey.serve(port=urlsplit(workbench.url).port)


def test_notebook_iframe_uses_the_proxy_url():
    with covey.serve(proxy_url="https://hub.example.org/user/me/proxy/{port}/") as server:
        assert server.url.startswith("https://hub.example.org/user/me/proxy/") and "{" not in server.url
        assert f'<iframe src="{server.url}"' in server._repr_html_()
    assert not server._uploads.directory.exists()
