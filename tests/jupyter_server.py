"""The JupyterLab server and the browser of the tests that run a notebook as a user does."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
TIMEOUT_SECONDS = 120
SERVER_OPTIONS = (
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)

needs_browser = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="skipped the browser test: install Chromium"
)


@contextmanager
def serve_notebook(root_directory: Path, notebook_path: str) -> Iterator[str]:
    """Run JupyterLab in `root_directory`, and yield the URL of `notebook_path`, which is relative to that."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    directories = {f"JUPYTER_{name}_DIR": str(root_directory / f".{name}") for name in ("CONFIG", "DATA", "RUNTIME")}
    # With one core a notebook's jobs run in the kernel, so TensorFlow is imported once.
    environment = os.environ | directories | {"JUPYTER_TOKEN": token, "LOKY_MAX_CPU_COUNT": "1"}
    command = [sys.executable, "-m", "jupyterlab", f"--port={port}", *SERVER_OPTIONS]
    with subprocess.Popen(command, cwd=root_directory, env=environment) as server:
        try:
            wait_until_listening(port)
            yield f"http://127.0.0.1:{port}/lab/tree/{notebook_path}?token={token}"
        finally:
            server.terminate()


def wait_until_listening(port: int) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise TimeoutError(f"JupyterLab did not listen on port {port} within {TIMEOUT_SECONDS} s")
