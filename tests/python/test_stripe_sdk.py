"""Stripe's own SDK as an independent judge of the fake gateway and of webhook signatures."""

import json
import queue
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
import stripe

KEY = "sk_test_sandbox"
SECRET = "whsec_sandbox"
LEASE = str(uuid.uuid4())
SCRIPT = f"/fake/scripts/{uuid.uuid4()}"


def client(gateway, key=KEY):
    assert gateway.url.startswith("http://127.0.0.1:")
    return stripe.StripeClient(key, base_addresses={"api": gateway.url}, max_network_retries=2)


def debit(sdk, key=None, **changes):
    params = {
        "amount": 75_000,
        "currency": "usd",
        "payment_method": "pm_card_visa",
        "confirm": True,
        "automatic_payment_methods": {"enabled": True, "allow_redirects": "never"},
        "metadata": {"lease_id": LEASE},
    }
    return sdk.v1.payment_intents.create(params | changes, {"idempotency_key": key} if key else {})


def intent_ids(sdk, **filters):
    return [intent.id for intent in sdk.v1.payment_intents.list(filters).auto_paging_iter()]


def queue_fault(gateway, **fault):
    assert gateway.call("POST", SCRIPT, {"leases": [LEASE], "faults": [fault]})


def calls_to(gateway):
    return gateway.call("POST", f"{SCRIPT}/report", {"leases": [LEASE]})["gateway_calls"]


@pytest.fixture
def gateway(start):
    return start("gateway", "--gateway-key", KEY)


@pytest.fixture
def sdk(gateway):
    return client(gateway)


def test_a_debit_is_created_and_read_back(sdk):
    intent = debit(sdk)

    assert isinstance(intent, stripe.PaymentIntent)
    assert (intent.status, intent.amount, intent.currency) == ("succeeded", 75_000, "usd")
    assert intent.metadata["lease_id"] == LEASE
    assert sdk.v1.payment_intents.retrieve(intent.id).to_dict() == intent.to_dict()


def test_one_key_debits_once_and_replays(sdk):
    first, second = debit(sdk, "rent"), debit(sdk, "rent")

    assert "Idempotent-Replayed" not in first.last_response.headers
    assert second.last_response.headers["Idempotent-Replayed"] == "true"
    assert second.to_dict() == first.to_dict()
    assert intent_ids(sdk) == [first.id]


def test_a_key_with_other_parameters_is_an_idempotency_error(sdk):
    first = debit(sdk, "rent")

    with pytest.raises(stripe.IdempotencyError):
        debit(sdk, "rent", amount=80_000)
    assert intent_ids(sdk) == [first.id]


@pytest.mark.parametrize(
    ("changes", "decline_code"),
    [
        ({"payment_method": "pm_card_visa_chargeDeclined"}, "generic_decline"),
        ({"payment_method": "pm_card_visa_chargeDeclinedInsufficientFunds"}, "insufficient_funds"),
        (
            {"payment_method": "pm_card_authenticationRequired", "off_session": True},
            "authentication_required",
        ),
    ],
)
def test_a_decline_is_a_card_error_and_is_replayed(sdk, changes, decline_code):
    for replayed in [None, "true"]:
        with pytest.raises(stripe.CardError) as raised:
            debit(sdk, "rent", **changes)

        assert raised.value.error.decline_code == decline_code
        assert raised.value.error.payment_intent.status == "requires_payment_method"
        assert raised.value.headers.get("Idempotent-Replayed") == replayed


def test_auto_paging_lists_a_customers_debits_newest_first(sdk):
    ours = [debit(sdk, customer="cus_ours").id for _ in range(5)]
    debit(sdk, customer="cus_other")

    page = sdk.v1.payment_intents.list({"customer": "cus_ours", "limit": 2})

    assert (len(page.data), page.has_more) == (2, True)
    assert [intent.id for intent in page.auto_paging_iter()] == ours[::-1]


def test_a_list_filters_by_creation_time(sdk):
    intent = debit(sdk)

    assert intent_ids(sdk, created={"gte": intent.created, "lte": intent.created}) == [intent.id]
    assert intent_ids(sdk, created={"gte": intent.created + 1}) == []
    assert intent_ids(sdk, created={"lte": intent.created - 1}) == []


def test_refunds_stop_at_the_amount_debited(sdk):
    of_intent = {"payment_intent": debit(sdk).id}

    part = sdk.v1.refunds.create(of_intent | {"amount": 5_000})
    rest = sdk.v1.refunds.create(of_intent)
    with pytest.raises(stripe.InvalidRequestError) as raised:
        sdk.v1.refunds.create(of_intent)

    assert isinstance(part, stripe.Refund)
    assert (part.status, part.amount, rest.amount) == ("succeeded", 5_000, 70_000)
    assert raised.value.code == "charge_already_refunded"
    assert [refund.id for refund in sdk.v1.refunds.list(of_intent)] == [rest.id, part.id]


def test_a_debit_that_waits_for_3d_secure_can_be_canceled(sdk):
    intent = debit(sdk, payment_method="pm_card_authenticationRequired")

    assert intent.status == "requires_action"
    assert sdk.v1.payment_intents.cancel(intent.id).status == "canceled"
    assert sdk.v1.payment_intents.retrieve(intent.id).status == "canceled"


@pytest.mark.parametrize(
    ("changes", "code", "param"),
    [
        ({"amount": 49}, "amount_too_small", "amount"),
        ({"payment_method": "pm_unknown"}, "resource_missing", "payment_method"),
        ({"payment_method_types": ["card"]}, "parameter_unknown", "payment_method_types[0]"),
    ],
)
def test_a_bad_parameter_is_an_invalid_request_error(sdk, changes, code, param):
    with pytest.raises(stripe.InvalidRequestError) as raised:
        debit(sdk, **changes)

    assert (raised.value.http_status, raised.value.code, raised.value.param) == (400, code, param)
    assert intent_ids(sdk) == []


def test_an_unknown_id_is_an_invalid_request_error(sdk):
    with pytest.raises(stripe.InvalidRequestError) as raised:
        sdk.v1.payment_intents.retrieve("pi_unknown")

    assert (raised.value.http_status, raised.value.code) == (404, "resource_missing")


def test_a_wrong_secret_key_is_an_authentication_error(gateway, sdk):
    with pytest.raises(stripe.AuthenticationError):
        debit(client(gateway, "sk_test_wrong"))

    assert intent_ids(sdk) == []


def test_a_429_is_a_rate_limit_error_and_is_not_stored(gateway, sdk):
    queue_fault(gateway, at="before_debit", do="fail", status=429)

    with pytest.raises(stripe.RateLimitError):
        debit(sdk, "rent")
    assert debit(sdk, "rent").status == "succeeded"


def test_a_stored_500_is_an_api_error_on_every_retry_though_it_debited(gateway, sdk):
    queue_fault(gateway, at="after_debit", do="fail", status=500)

    with pytest.raises(stripe.APIError) as raised:
        debit(sdk)

    assert (raised.value.http_status, raised.value.error.type) == (500, "api_error")
    assert [call["replayed"] for call in calls_to(gateway)] == [False, True, True]
    assert [intent.status for intent in sdk.v1.payment_intents.list()] == ["succeeded"]


@pytest.mark.parametrize(("step", "replayed"), [("before_debit", False), ("after_debit", True)])
def test_the_sdk_retries_a_dropped_answer_into_one_debit(gateway, sdk, step, replayed):
    queue_fault(gateway, at=step, do="drop")

    intent = debit(sdk)

    lost, retry = calls_to(gateway)
    assert (lost["dropped"], retry["dropped"], retry["replayed"]) == (True, False, replayed)
    assert lost["gateway_key"] == retry["gateway_key"]
    assert intent_ids(sdk) == [intent.id]


@pytest.fixture
def receiver():
    """A webhook URL, and a queue of the bodies and signatures that reach it."""
    deliveries = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            deliveries.put((body, self.headers["Stripe-Signature"]))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/", deliveries
        server.shutdown()


def test_the_sdk_verifies_the_fakes_webhooks(start, receiver):
    url, deliveries = receiver
    gateway = start("gateway", "--webhook-url", url, "--webhook-secret", "whsec_ours")
    sdk = client(gateway)
    # Text outside ASCII shows that both sides sign the same bytes.
    intent = debit(sdk, metadata={"tenant": "Zoë"})
    refund = sdk.v1.refunds.create({"payment_intent": intent.id, "amount": 100})
    inquiry = {"payment_intent": intent.id, "status": "warning_needs_response"}
    dispute = gateway.call("POST", "/fake/disputes", inquiry)
    expected = {
        ("payment_intent.succeeded", stripe.PaymentIntent, intent.id),
        ("refund.created", stripe.Refund, refund.id),
        ("charge.dispute.created", stripe.Dispute, dispute["id"]),
    }

    received = set()
    while len(received) < len(expected):
        body, signature = deliveries.get(timeout=30)
        event = sdk.construct_event(body, signature, "whsec_ours")
        received.add((event.type, type(event.data.object), event.data.object.id))
        with pytest.raises(stripe.SignatureVerificationError):
            sdk.construct_event(body, signature, "whsec_other")

    assert received == expected


class UnheardDispute:
    """A payment that the bank has taken back, of which the service has had no news."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        scenario = sandbox.call("POST", "/sandbox/scenarios")
        self.token, self.lease = scenario["tenants"][0]["token"], scenario["lease"]["id"]
        faults = [{"at": "webhook", "do": "drop", "times": 100}]
        sandbox.call("POST", f"/sandbox/scenarios/{scenario['id']}/faults", {"faults": faults})
        order = {"lease_id": self.lease, "amount": 150_000, "payment_method": "pm_card_visa"}
        self.payment = sandbox.call("POST", "/api/payments", order, self.token)["id"]

        sdk = client(sandbox.gateway)
        [intent] = intent_ids(sdk)
        sandbox.gateway.call("POST", "/fake/disputes", {"payment_intent": intent, "status": "lost"})
        [dispute] = sdk.v1.disputes.list({"payment_intent": intent}).data
        event = {"id": "evt_1", "object": "event", "type": "charge.dispute.funds_withdrawn"}
        self.event = json.dumps(event | {"data": {"object": dispute.to_dict()}}, indent=2)

    def announce(self, secret=SECRET, age=0, appended=""):
        signature = stripe.WebhookSignature.generate_signature_header(
            self.event, secret, int(time.time()) - age
        )
        return requests.post(
            f"{self.sandbox.url}/webhooks/gateway",
            data=self.event + appended,
            headers={"Stripe-Signature": signature, "Content-Type": "application/json"},
            timeout=30,
        )

    def status_and_balance(self):
        payment = self.sandbox.call("GET", f"/api/payments/{self.payment}", token=self.token)
        lease = self.sandbox.call("GET", f"/api/leases/{self.lease}", token=self.token)
        return payment["status"], lease["balance"]


@pytest.fixture
def dispute(start):
    # The worker's sweep must not find the dispute first.
    return UnheardDispute(start("sandbox", "--worker-interval", "1h"))


def test_the_service_applies_an_event_that_the_sdk_signed_once(dispute):
    assert dispute.status_and_balance() == ("succeeded", 0)

    for _ in range(2):
        assert dispute.announce().status_code == 200
        assert dispute.status_and_balance() == ("returned", 150_000)


@pytest.mark.parametrize(
    "flaw",
    [{"secret": "whsec_other"}, {"age": 600}, {"appended": " "}],
    ids=["another secret", "too old", "changed body"],
)
def test_the_service_refuses_a_wrong_signature(dispute, flaw):
    answer = dispute.announce(**flaw)

    assert (answer.status_code, answer.json()["code"]) == (400, "signature_invalid")
    assert dispute.status_and_balance() == ("succeeded", 0)
