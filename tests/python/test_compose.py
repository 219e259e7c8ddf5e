"""Runs docker-compose.yml without Docker: each service is a process on a loopback address.

It needs `docker-compose` and `caddy`, and scripts/with-postgres in place of the database's image.
"""

import json
import os
import random
import re
import shlex
import subprocess
import uuid
from contextlib import ExitStack

import pytest
import requests

from conftest import BINARY, PATIENCE, ROOT, Server, environment, wait_until


@pytest.fixture(scope="module")
def config():
    command = ["docker-compose", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


class Stack:
    def __init__(self, config, database_url, folder, cleanup):
        self.config, self.database_url = config, database_url
        self.folder, self.cleanup = folder, cleanup
        network = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}"
        self.hosts = {name: f"{network}.{n + 1}" for n, name in enumerate(config["services"])}

    def localise(self, service, text):
        if text.startswith("postgres://"):
            return self.database_url
        text = re.sub(r"[\w-]+(?=:8080)", lambda name: self.hosts.get(name[0], name[0]), text)
        text = text.replace("/etc/caddy", str(self.folder))
        return re.sub(r"0\.0\.0\.0|localhost", self.hosts[service], text)

    def spawn(self, service, command, **options):
        settings = self.config["services"][service].get("environment", {})
        settings = {name: self.localise(service, value) for name, value in settings.items()}
        command = [self.localise(service, str(word)) for word in command]
        env = environment() | {"XDG_DATA_HOME": str(self.folder)} | settings
        process = subprocess.Popen(command, cwd=self.folder, env=env, **options)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def up(self, service):
        described = self.config["services"][service]
        entrypoint = [BINARY] if "build" in described else []
        process = self.spawn(service, entrypoint + described["command"])
        # The proxy has no health check of its own, and passes a replica's on.
        health = described.get("healthcheck", self.config["services"]["api-1"]["healthcheck"])

        def healthy():
            assert process.poll() is None, f"{service} stopped"
            return self.spawn(service, health["test"][1:]).wait() == 0

        wait_until(healthy, f"{service} never became healthy")
        return process

    def documented(self, subcommand):
        """Runs the `docker compose exec` line that the manual gives for a subcommand."""
        manual = (ROOT / "docs" / "operations.md").read_text()
        line = re.search(rf"^docker compose exec (\S+) rentonce ({subcommand}.*)$", manual, re.M)
        process = self.spawn(line[1], [BINARY, *shlex.split(line[2])], stdout=subprocess.PIPE)
        output = process.communicate(timeout=PATIENCE)[0].decode()
        assert process.returncode == 0, output
        return output


@pytest.fixture
def stack(config, tmp_path):
    server, name = os.environ["TEST_DATABASE_URL"], f"compose_{uuid.uuid4().hex}"
    with ExitStack() as cleanup:
        subprocess.check_call(["psql", server, "-qc", f"CREATE DATABASE {name}"])
        cleanup.callback(subprocess.call, ["psql", server, "-qc", f"DROP DATABASE {name} (FORCE)"])
        yield Stack(config, f"{server.rsplit('/', 1)[0]}/{name}", tmp_path, cleanup)


def test_one_port_is_published_and_only_on_loopback(config):
    ports = [port for service in config["services"].values() for port in service.get("ports", [])]
    assert [(port["host_ip"], port["published"]) for port in ports] == [("127.0.0.1", "8080")]


def test_two_replicas_take_rent_once_and_outlive_the_loss_of_one(config, stack):
    caddyfile = stack.localise("proxy", config["configs"]["proxy"]["content"])
    (stack.folder / "Caddyfile").write_text(caddyfile)
    processes = {name: stack.up(name) for name in ["gateway", "api-1", "api-2", "proxy"]}
    api = Server(f"http://{stack.hosts['proxy']}:8080", None, None)

    manager = json.loads(stack.documented("accounts create"))["token"]
    lease, token = api.new_lease(manager)

    def pay():
        answer = requests.post(
            f"{api.url}/api/payments",
            json={"lease_id": lease, "amount": 75_000, "payment_method": "pm_card_visa"},
            headers={"Authorization": f"Bearer {token}", "Idempotency-Key": "k"},
            timeout=PATIENCE,
        )
        return answer.status_code, answer.headers.get("Idempotent-Replayed")

    assert [pay(), pay()] == [(201, None), (201, "true")]
    for replica in ["api-1", "api-2"]:
        metrics = requests.get(f"http://{stack.hosts[replica]}:9090/metrics", timeout=PATIENCE)
        assert re.search(r'idempotency_total\{outcome="(executed|replayed)"\}', metrics.text)

    back = {"return_url": "https://app.example/back"}
    link = api.call("POST", "/api/payment-method-setups", back, token)["url"]
    published = "http://127.0.0.1:8080"
    assert link.startswith(published)
    assert "Save a card" in requests.get(link.replace(published, api.url), timeout=PATIENCE).text

    processes["api-2"].terminate()
    assert processes["api-2"].wait(PATIENCE) == 0
    assert [pay(), pay()] == [(201, "true")] * 2
    assert "payments: 1, refunds: 0, pending: 0 (compared" in stack.documented("audit")
