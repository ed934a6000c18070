"""Fixtures that several test areas share."""

import fcntl
import functools
import http.server
import os
import subprocess
import tempfile
import threading

import pytest

from tests.support.needs import need_tools


def pytest_collection_modifyitems(items):
    """Files with builds go first, so that the quick ones keep every worker busy to the end."""
    slow = {item.path for item in items if item.get_closest_marker("chroot")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """once(name, make): a directory that make() fills once in this run, for all test processes."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def directory(name, make):
        path = base / name
        with open(base / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                path.mkdir()
                make(path)
                (base / f"{name}.done").touch()
        assert (base / f"{name}.done").exists(), f"{name} failed in an earlier test"
        return path

    return directory


@pytest.fixture
def signing_key(monkeypatch):
    """A new key in a keyring of its own, whose path is short enough for the agent's socket."""
    need_tools("gpg", "gpgconf")
    key = "admin@lab.example"
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("GNUPGHOME", home)
        generate = ["gpg", "--batch", "--passphrase=", "--quick-generate-key", key, "ed25519"]
        subprocess.run(generate, check=True, capture_output=True)
        yield key
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)


@pytest.fixture
def web_server(tmp_path):
    """The address at which tmp_path/www is served."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever).start()
        yield f"127.0.0.1:{web.server_port}"
        web.shutdown()
