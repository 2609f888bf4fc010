import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import pytest


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def start_server(tmp_path):
    """Starts a program, waits until its URL answers, and kills it with its children afterwards."""
    processes = []

    def start(argv, url, **env):
        with (log := tmp_path / "server.log").open("w") as output:
            process = subprocess.Popen(argv, env=os.environ | env, stdout=output, stderr=output, start_new_session=True)
        processes.append(process)
        for _ in range(600):
            with suppress(httpx.HTTPError):
                return httpx.get(url).raise_for_status()
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        pytest.fail(log.read_text())

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
