"""Schemathesis against a sandbox: every answer must be one that /openapi.json describes."""

import json
import os
import subprocess
import uuid
from collections import Counter
from datetime import datetime, timedelta

import pytest
import requests
import schemathesis
import stripe
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from conftest import PATIENCE

SEED = int(os.environ.get("FUZZ_SEED", "1"))
# For each role, operation and mode.
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "30"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]
NOW = "2027-01-10T12:00:00Z"
# Values that the service accepts, for fields where a random one seldom does.
PLAUSIBLE = {
    "amount": 100,
    "bill_from": "2026-11-01",
    "currency": "usd",
    "description": "Replacement key",
    "effective_on": "2027-06-01",
    "ends_on": "2027-12-31",
    "expires_at": "2030-01-01T00:00:00Z",
    "from": "2027-01-01",
    "late_fee": {"grace_days": 3, "flat": 5_000},
    "max_amount": 75_000,
    "name": "Zoë",
    "payment_method": "pm_card_visa",
    "phone": "+12025550143",
    "posted_from": "2027-01-01",
    "posted_to": "2027-12-31",
    "received_on": "2027-01-05",
    "reference": "Cheque 101",
    "share": 50_000,
    "starts_on": "2026-11-01",
    "time_zone": "America/Los_Angeles",
    "to": "2027-12-31",
    "unit": "Flat 3C",
}
EVENT = json.dumps({"id": "evt_1", "type": "payment_intent.succeeded", "data": {"object": {}}})


class Account:
    """A new scenario, with one of everything that an operation can name."""

    def __init__(self, sandbox, path):
        self.sandbox = sandbox
        self.scenario = sandbox.call("POST", "/sandbox/scenarios")
        manager, tenant = self.scenario["manager"], self.scenario["tenants"][0]
        self.tokens = {"manager": manager["token"], "tenant": tenant["token"]}
        self.lease = lease = self.scenario["lease"]["id"]
        self.values = PLAUSIBLE | {
            "lease_id": lease,
            "tenant_ids": [tenant["id"]],
            "return_url": f"{sandbox.url}/healthz",
        }
        self.receiver = {"url": f"{sandbox.url}/sandbox/gone"}

        payment = self.pay()
        leak = {"lease_id": lease, "description": "The tap leaks"}
        charge = {"amount": 100, "description": "Replacement key"}
        autopay = {"payment_method": "pm_card_visa", "max_amount": 100}
        sandbox.call("PUT", f"/api/leases/{lease}/autopay", autopay, tenant["token"])
        # By the path segment that comes before each id.
        self.ids = {
            "leases": lease,
            "users": tenant["id"],
            "autopays": tenant["id"],
            "payments": payment,
            "refunds": self.refund(payment),
            "entries": self.create("manager", f"/api/leases/{lease}/charges", charge),
            "maintenance-requests": self.create("tenant", "/api/maintenance-requests", leak),
            # A spare, so that no caller's own token is revoked.
            "tokens": self.create("manager", f"/api/users/{tenant['id']}/tokens"),
        }
        if path.endswith("/return"):
            cheque = {"amount": 100, "method": "cheque", "reference": "1", "received_on": NOW[:10]}
            offline = f"/api/leases/{lease}/offline-payments"
            self.ids["payments"] = self.create("manager", offline, cheque)
        if path.endswith("/void"):
            terms = ["currency", "starts_on", "tenant_ids", "time_zone", "unit"]
            unpaid = {name: self.values[name] for name in terms} | {"rent": 1000, "due_day": 1}
            self.ids["leases"] = self.create("manager", "/api/leases", unpaid)
        if "/recurring-charges/" in path:
            parking = charge | {"starts_on": "2027-01-01"}
            recurring = f"/api/leases/{lease}/recurring-charges"
            self.ids["recurring-charges"] = self.create("manager", recurring, parking)
        if path.startswith("/api/webhook-endpoints/"):
            endpoint = self.create("manager", "/api/webhook-endpoints", self.receiver)
            self.ids["webhook-endpoints"] = endpoint
        if path.startswith("/api/payment-method"):
            self.save_a_card()
        if path.endswith("/cancel"):
            card = {"payment_method": "pm_card_authenticationRequired", "amount": 100}
            waiting = card | {"lease_id": lease, "return_url": self.values["return_url"]}
            self.ids["payments"] = self.create("tenant", "/api/payments", waiting)
        if path.endswith("/resolution"):
            self.leave_for_review(payment)

    def create(self, role, path, body=None):
        return self.sandbox.call("POST", path, body, self.tokens[role])["id"]

    def pay(self):
        order = {"lease_id": self.lease, "amount": 50_000, "payment_method": "pm_card_visa"}
        return self.create("tenant", "/api/payments", order)

    def refund(self, payment):
        return self.create("manager", f"/api/payments/{payment}/refunds", {"amount": 100})

    def save_a_card(self):
        token, back = self.tokens["tenant"], {"return_url": self.values["return_url"]}
        setup = self.sandbox.call("POST", "/api/payment-method-setups", back, token)
        requests.post(setup["url"], {"choice": "pm_card_visa"}, timeout=PATIENCE).raise_for_status()
        [card] = self.sandbox.call("GET", "/api/payment-methods", None, token)["data"]
        self.ids |= {"payment-method-setups": setup["id"], "payment-methods": card["id"]}

    def leave_for_review(self, payment):
        """Makes a payment and a refund whose outcomes the gateway never tells."""
        faults = [{"at": "before_debit", "do": "fail", "status": 500, "times": 2}]
        script = f"/sandbox/scenarios/{self.scenario['id']}/faults"
        self.sandbox.call("POST", script, {"faults": faults})
        self.ids |= {"payments": self.pay(), "refunds": self.refund(payment)}
        now = datetime.fromisoformat(self.sandbox.call("GET", "/sandbox/clock")["now"])
        self.sandbox.call("POST", "/sandbox/clock", {"to": (now + timedelta(days=2)).isoformat()})

    def path_parameters(self, path):
        segments = path.split("/")
        return {
            segment.strip("{}"): self.ids[segments[index - 1]]
            for index, segment in enumerate(segments)
            if segment.startswith("{")
        }

    def ground(self, fields, left_alone):
        """Puts real values in place of the generated ones, but for those left alone."""
        if not isinstance(fields, dict):
            return fields
        real = {name: value for name, value in self.values.items() if name not in left_alone}
        return {name: real.get(name, value) for name, value in fields.items()}


def fuzz(operation, account, role, session, examples):
    """Checks the answers to valid and invalid requests, and counts their statuses."""
    statuses = Counter()

    def send(case, **extra):
        headers = {"Authorization": f"Bearer {account.tokens[role]}"} | extra.pop("headers", {})
        # The sandbox would post events to a generated address, and tests stay on loopback.
        if isinstance(case.body, dict) and isinstance(case.body.get("url"), str):
            case.body |= account.receiver
        answer = case.call(session=session, headers=headers, **extra)
        statuses[answer.status_code] += 1
        case.validate_response(answer, checks=CHECKS)

    @seed(SEED)
    @settings(
        max_examples=examples,
        database=None,
        deadline=None,
        # The server's state moves on, so a failure cannot be shrunk by sending it again.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(data=st.data())
    def explore(mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        # Some go as they were generated, and so name nothing that exists.
        if data.draw(st.integers(0, 4)) == 4:
            send(case)
            return

        names = [*(case.body if isinstance(case.body, dict) else []), *case.query]
        left_alone = data.draw(st.sets(st.sampled_from(names), max_size=2)) if names else set()
        case.path_parameters = account.path_parameters(operation.path)
        case.query = account.ground(case.query, left_alone)
        case.body = account.ground(case.body, left_alone)
        # These were never debited, and the audit would rightly object to any other verdict.
        if case.body == {"outcome": "succeeded"}:
            case.body = {"outcome": "failed"}
        send(case)

    explore(GenerationMode.POSITIVE)
    # With no input, or only one that can be any text, there is no invalid request.
    description = operation.definition.raw
    is_limited = any(it["schema"] != {"type": "string"} for it in description["parameters"])
    if is_limited or "requestBody" in description:
        explore(GenerationMode.NEGATIVE)
    if operation.path == "/webhooks/gateway":
        signature = stripe.WebhookSignature.generate_signature_header(EVENT, "whsec_sandbox")
        send(operation.Case(), data=EVENT, headers={"Stripe-Signature": signature})
    return statuses


@pytest.fixture
def postgres_url():
    """A new schema in TEST_DATABASE_URL, or None if that is not set."""
    url = os.environ.get("TEST_DATABASE_URL")
    if not url:
        yield None
        return
    name = f"openapi_{uuid.uuid4().hex}"
    psql = ["psql", "--no-psqlrc", "--quiet", "--dbname", url, "--command"]
    subprocess.run([*psql, f"CREATE SCHEMA {name}"], check=True)
    yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name}"
    subprocess.run([*psql, f"DROP SCHEMA {name} CASCADE"], check=True)


def load_schema(sandbox):
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    return schemathesis.openapi.from_url(f"{sandbox.url}/openapi.json", config=config)


@pytest.mark.parametrize("role", ["manager", "tenant"])
def test_every_answer_is_described_and_the_books_hold(postgres_url, start, run, subtests, role):
    store = ["--database-url", postgres_url] if postgres_url else []
    sandbox = start("sandbox", "--rate-limit", "0", "--now", NOW, *store)
    operations = [result.ok() for result in load_schema(sandbox).get_all_operations()]
    # Random faults and times would upset the other operations. test_checks.py covers these.
    operations = [it for it in operations if not it.path.startswith("/sandbox/")]
    assert len(operations) >= 40

    for operation in operations:
        with subtests.test(operation.label), requests.Session() as session:
            description = operation.definition.raw
            allowed = (
                role in description["description"].split(".")[0] or "security" not in description
            )
            account = Account(sandbox, operation.path)

            statuses = fuzz(operation, account, role, session, EXAMPLES if allowed else 2)

            assert 401 not in statuses
            if allowed:
                assert any(200 <= status < 300 for status in statuses), statuses
            else:
                assert set(statuses) == {404}

    database = postgres_url or sandbox.data_dir / "rentonce.db"
    gateway = ["--gateway-url", sandbox.gateway_url, "--gateway-key", "sk_test_sandbox"]
    audit = run("audit", "--database-url", database, *gateway)
    assert audit.returncode == 0, audit.stdout + audit.stderr
    assert "(compared with the gateway)" in audit.stdout


def references(node):
    if isinstance(node, dict):
        if "$ref" in node:
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from references(child)


def test_the_document_is_valid_and_its_references_resolve(start):
    sandbox = start("sandbox")
    document = sandbox.call("GET", "/openapi.json")
    components = document["components"].items()
    defined = {f"#/components/{kind}/{name}" for kind, names in components for name in names}
    used = set(references(document))

    assert document["openapi"].startswith("3.1.")
    load_schema(sandbox).validate()
    assert used
    assert used - defined == set()
