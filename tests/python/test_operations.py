"""An operator's day, with every command taken from the manual, and the fake gateway for Stripe.

In the manual's `sh` blocks, a comment on a line of its own names the commands below it.
"""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import requests

from conftest import (
    BINARY,
    BUILD_PATIENCE,
    PATIENCE,
    ROOT,
    Server,
    environment,
    new_database,
    read_address,
    wait_until,
)
from pages import FENCE, blocks, running
from stripe_calls import KEY

MANUAL = [ROOT / "docs" / "operations.md", ROOT / "docs" / "reconciling.md"]
API, METRICS = "127.0.0.1:8080", "127.0.0.1:9090"
# test_compose.py runs these, all but `up`, which needs a Docker engine.
COMPOSE = "Run with Compose"


def read_tasks():
    tasks = {}
    for block in (block for page in MANUAL for block in blocks(page, "sh")):
        for paragraph in block[2].replace("\\\n", "").strip().split("\n\n"):
            title, *commands = paragraph.splitlines()
            assert title.startswith("# "), title
            assert title[2:] not in tasks, title
            tasks[title[2:]] = commands
    return tasks


TASKS = read_tasks()


@dataclass
class Operator:
    folder: Path
    settings: dict[str, str]
    addresses: dict[str, str]

    def localise(self, command):
        return re.sub(r"127\.0\.0\.1:\d+", lambda it: self.addresses[it[0]], command)

    def attempt(self, command, **variables):
        return subprocess.run(
            ["bash", "-uc", self.localise(command)],
            cwd=self.folder,
            env=environment() | self.settings | variables,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def do(self, task, **variables):
        """The output of a task's commands. Each must exit with 0, or with the code it names."""
        output = ""
        for command in TASKS[task]:
            ran = self.attempt(command, **variables)
            named = re.search(r"# Exits with (\d)", command)
            assert ran.returncode == (int(named[1]) if named else 0), ran
            output += ran.stdout
        return output


@dataclass
class Deployment:
    operator: Operator
    kind: str
    manager: dict[str, str]
    cleanup: ExitStack
    api: Server | None = None

    def serve(self):
        [command] = TASKS["Serve"]
        log = self.operator.folder / "serve.log"
        settings = self.operator.settings | {"RENTONCE_LISTEN": "127.0.0.1:0"}
        words = shlex.split(command.replace(METRICS, "127.0.0.1:0"))
        stderr = self.cleanup.enter_context(log.open("a"))
        process = self.cleanup.enter_context(running(words, stderr, **settings))
        self.api = Server(read_address(process, "listening on ", log), None, None, process)
        metrics = read_address(process, "metrics at http://", log).removesuffix("/metrics")
        self.operator.addresses = {API: self.api.url.removeprefix("http://"), METRICS: metrics}

    def as_manager(self, method, path, body=None):
        return self.api.call(method, path, body, self.manager["token"])

    def new_lease(self):
        return self.api.new_lease(self.manager["token"])

    def pay(self, lease, token):
        rent = {"lease_id": lease, "amount": 50_000, "payment_method": "pm_card_visa"}
        path = "/api/payments/" + self.api.call("POST", "/api/payments", rent, token)["id"]
        wait_until(lambda: self.as_manager("GET", path)["status"] == "succeeded", "never paid")
        return self.as_manager("GET", path)["gateway_id"]

    def balance(self, lease):
        return self.as_manager("GET", f"/api/leases/{lease}")["balance"]


@pytest.fixture
def operator(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "rentonce").symlink_to(BINARY)
    return Operator(tmp_path, {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}, {})


def database_of(kind, file):
    return new_database() if kind == "PostgreSQL" else str(file)


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def deployed(request, operator, gateway):
    operator.settings |= {
        "DATABASE_URL": database_of(request.param, operator.folder / "books.db"),
        "RENTONCE_GATEWAY_URL": gateway.url,
        "RENTONCE_GATEWAY_KEY": KEY,
    }
    manager = json.loads(operator.do("Create an account"))
    with ExitStack() as cleanup:
        deployment = Deployment(operator, request.param, manager, cleanup)
        deployment.serve()
        yield deployment


def test_every_task_in_the_manual_is_run_here():
    source = Path(__file__).read_text()
    for task in TASKS:
        assert '"' + re.sub("SQLite|PostgreSQL", "{deployed.kind}", task) + '"' in source, task
    assert all(command.startswith("docker compose ") for command in TASKS[COMPOSE])
    assert {block[1] for page in MANUAL for block in FENCE.finditer(page.read_text())} == {"sh"}


def test_a_new_deployment_takes_rent_and_has_every_metric_of_an_alert(deployed, operator):
    deployed.pay(*deployed.new_lease())
    assert "payments: 1, refunds: 0" in operator.do("Audit every day")

    probes = operator.do("Probe")
    assert probes.startswith('{"status":"ready"}')
    alerts = re.search(r"^\| Alert when.*?\n\n", MANUAL[0].read_text(), re.M | re.S)[0]
    names = set(re.findall(r"`(paused|\w+_seconds|\w+(?=_total))", alerts))
    # A family of counters is listed only once it has a member, and no job has failed.
    assert set(re.findall(r"# TYPE rentonce_(\w+)", probes)) | {"job_failures"} == names

    issued = operator.do("Replace a manager's lost token", USER_ID=deployed.manager["user_id"])
    me = deployed.api.call("GET", "/api/me", token=json.loads(issued)["token"])
    assert me["id"] == deployed.manager["user_id"]


def test_a_restore_is_caught_up_and_resumed(deployed, operator):
    kept, token = deployed.new_lease()
    deployed.pay(kept, token)
    operator.do(f"Back up {deployed.kind}")
    deployed.pay(kept, token)
    lost = deployed.new_lease()
    booked, by_hand = deployed.pay(*lost), deployed.pay(*lost)

    deployed.api.stop()
    operator.do(f"Restore {deployed.kind}")
    deployed.serve()
    listed = [json.loads(it) for it in operator.do("Sweep").splitlines() if it.startswith("{")]
    assert {it["id"]: it["reason"] for it in listed} == dict.fromkeys(
        [booked, by_hand], "lease_unknown"
    )
    assert deployed.balance(kept) == 50_000
    assert "rentonce_paused 1" in operator.do("Probe")
    assert operator.attempt("rentonce audit").returncode == 1
    assert "lease or payer is lost" in operator.attempt("rentonce resume").stderr

    again, _ = deployed.new_lease()
    operator.do("Book it, with its refunds and disputes", ID=booked, LEASE=again)
    operator.do("Settle it by hand", ID=by_hand)
    operator.do("Fetch a debit that is too old for the sweep", ID=booked)
    assert deployed.balance(again) == 100_000
    assert "differences: 0" in operator.do("Resume")
    assert "rentonce_paused 0" in operator.do("Probe")


def test_only_a_restored_copy_can_be_made_into_staging(deployed, operator):
    deployed.pay(*deployed.new_lease())
    assert operator.attempt(*TASKS["Make a copy"]).returncode == 2
    operator.do(f"Back up {deployed.kind}")
    staging = database_of(deployed.kind, operator.folder / "staging.db")
    operator.do(f"Restore {deployed.kind}", DATABASE_URL=staging)
    assert "now a copy" in operator.do("Make a copy", DATABASE_URL=staging)
    assert "differences: 0" in operator.do("Audit every day")


def test_a_payment_that_needs_review_is_resolved(start, operator):
    """Only a sandbox's clock can skip the 23 hours."""
    sandbox = start("sandbox")
    scenario = sandbox.call("POST", "/sandbox/scenarios")
    faults = {"faults": [{"at": "before_debit", "do": "fail"}]}
    sandbox.call("POST", f"/sandbox/scenarios/{scenario['id']}/faults", faults)
    rent = {"lease_id": scenario["lease"]["id"], "amount": 50_000, "payment_method": "pm_card_visa"}
    payment = sandbox.call("POST", "/api/payments", rent, scenario["tenants"][0]["token"])["id"]
    sandbox.call("POST", "/sandbox/clock", {"to": (datetime.now(UTC) + timedelta(1)).isoformat()})

    operator.addresses = {API: sandbox.url.removeprefix("http://")}
    answer = operator.do("Resolve a payment", PAYMENT=payment, TOKEN=scenario["manager"]["token"])
    assert json.loads(answer)["status"] == "failed"


def test_the_command_that_the_sandbox_prints_pays_once_as_the_readme_says(start):
    sandbox = start("sandbox")
    command = "curl " + read_address(sandbox.process, "curl ", sandbox.data_dir / "stderr.log")
    answers = [subprocess.check_output(shlex.split(command), text=True) for _ in range(2)]
    assert ["idempotent-replayed: true" in answer for answer in answers] == [False, True]
    assert len(sandbox.call("GET", "/api/payments", token="demo-tenant")["data"]) == 1
    assert requests.get(sandbox.url + "/docs", timeout=PATIENCE).ok


@pytest.mark.cargo
def test_the_install_command_gives_a_service_with_no_sandbox(tmp_path):
    [command] = TASKS["Install"]
    # The project's own folder and profile have most of the dependencies built already.
    flags = ["--quiet", "--debug", "--root", tmp_path, "--target-dir", ROOT / "target"]
    # scripts/check-postgres-tls then reuses this build.
    flags += ["--features", "postgres-tls"]
    try:
        subprocess.check_call([*shlex.split(command), *flags], cwd=ROOT, timeout=BUILD_PATIENCE)
    finally:
        # That has replaced the debug build, which the other tests run.
        subprocess.check_call(["cargo", "build", "--quiet"], cwd=ROOT, timeout=BUILD_PATIENCE)
    usage = subprocess.check_output([tmp_path / "bin" / "rentonce", "--help"], text=True)
    commands = set(re.findall(r"^  ([a-z]+)  ", usage, re.M))
    assert "serve" in commands
    assert not commands & {"sandbox", "gateway", "check", "proxy"}
