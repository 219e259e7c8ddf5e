"""Runs the built binary: RENTONCE_BIN, or the debug build."""

import os
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests
import stripe

from stripe_calls import KEY, client

ROOT = Path(__file__).resolve().parents[2]
DEBUG_BUILD = ROOT / "target" / "debug" / "rentonce"
BINARY = Path(os.environ.get("RENTONCE_BIN", DEBUG_BUILD)).resolve()
PATIENCE = 60
# A command may have to compile first.
BUILD_PATIENCE = 1200

stripe.enable_telemetry = False
# Every call is to loopback, so none may go through a proxy.
os.environ["no_proxy"] = "*"


def environment():
    """A developer's own settings could name a real database or gateway."""
    return {
        name: value
        for name, value in os.environ.items()
        if name != "DATABASE_URL" and not name.startswith("RENTONCE_")
    }


def wait_until(condition, complaint):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, complaint
        time.sleep(0.1)


@dataclass
class Server:
    url: str
    gateway_url: str
    data_dir: Path
    process: subprocess.Popen | None = None

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def call(self, method, path, body=None, token=None):
        """The JSON answer to a request that must succeed."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers["Idempotency-Key"] = str(uuid.uuid4())
        answer = requests.request(
            method, self.url + path, json=body, headers=headers, timeout=PATIENCE
        )
        assert answer.ok, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json()

    def new_lease(self, manager):
        """The id of a lease that began this month, and its tenant's token."""
        tenant = self.call("POST", "/api/tenants", {"name": "Tenant"}, manager)["id"]
        terms = {
            "unit": "Flat 1",
            "tenant_ids": [tenant],
            "rent": 150_000,
            "currency": "usd",
            "due_day": 1,
            "time_zone": "UTC",
            "starts_on": f"{datetime.now(UTC):%Y-%m}-01",
        }
        lease = self.call("POST", "/api/leases", terms, manager)["id"]
        return lease, self.call("POST", f"/api/users/{tenant}/tokens", token=manager)["token"]

    @property
    def gateway(self):
        return Server(self.gateway_url, self.gateway_url, self.data_dir)


def read_address(process, prefix, log):
    # Killing a process that stays silent ends the read.
    watchdog = threading.Timer(PATIENCE, process.kill)
    watchdog.start()
    try:
        for line in process.stdout:
            if line.startswith(prefix):
                return line.removeprefix(prefix).strip()
    finally:
        watchdog.cancel()
    pytest.fail(f"rentonce never printed {prefix!r}:\n{log.read_text()}")


@pytest.fixture
def launch():
    """Runs a server in a folder and on a free port, until the test ends."""
    with ExitStack() as cleanup:

        def launch(folder, command, *flags):
            log = folder / "stderr.log"
            process = subprocess.Popen(
                [BINARY, command, "--listen", "127.0.0.1:0", *flags],
                cwd=folder,
                env=environment(),
                stdout=subprocess.PIPE,
                stderr=cleanup.enter_context(log.open("w")),
                text=True,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            url = gateway_url = read_address(process, "listening on ", log)
            if command == "sandbox":
                gateway_url = read_address(process, "fake gateway at ", log)
            return Server(url, gateway_url, folder, process)

        yield launch


@pytest.fixture
def start(launch, tmp_path_factory):
    """Launches `sandbox` or `gateway` with new data."""

    def start(command, *flags):
        folder = tmp_path_factory.mktemp(command)
        return launch(folder, command, "--data-dir", folder, *flags)

    return start


@pytest.fixture
def gateway(start):
    return start("gateway", "--gateway-key", KEY)


@pytest.fixture
def sdk(gateway):
    return client(gateway)


@pytest.fixture
def run():
    """Runs a command that exits by itself."""
    return lambda *arguments: subprocess.run(
        [BINARY, *arguments], env=environment(), capture_output=True, text=True, timeout=PATIENCE
    )


def new_database():
    """The URL of an empty database on the server of scripts/with-postgres."""
    server, name = os.environ["TEST_DATABASE_URL"], f"test_{uuid.uuid4().hex}"
    subprocess.check_call(["psql", "--quiet", server, "--command", f"CREATE DATABASE {name}"])
    return f"{server.rsplit('/', 1)[0]}/{name}"
