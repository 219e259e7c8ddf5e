"""Both checks on our own clients and servers, which pass, and on wrong ones, which fail."""

import random
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import requests
import schemathesis

from checking import EXAMPLES, check, findings, free_address, side_by_side
from conftest import ROOT

pytestmark = pytest.mark.cargo

CLIENTS = ROOT / "clients"
LIBRARIES = {
    "axios": ["node", CLIENTS / "libraries" / "axios.mjs"],
    "ky": ["node", CLIENTS / "libraries" / "ky.mjs"],
    "urllib3": [sys.executable, CLIENTS / "libraries" / "with_urllib3.py"],
    "curl": [CLIENTS / "libraries" / "curl.sh"],
}


@pytest.fixture(scope="module", autouse=True)
def examples():
    subprocess.check_call(["cargo", "build", "--quiet", "--examples"], cwd=ROOT)


def edited(folder, *edits):
    """The command for our Python client, with each text replaced by the one after it."""
    source = (CLIENTS / "rentonce.py").read_text()
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    file = folder / f"client_{random.getrandbits(64)}.py"
    file.write_text(source)
    return [sys.executable, file]


# A correct client with every unusual habit: it looks the payment up first, quotes its key, sends
# its JSON in a new order each time, and gives up after a single try.
UNUSUAL = (
    '"Idempotency-Key": key',
    '"Idempotency-Key": json.dumps(key)',
    "body.encode()",
    "json.dumps(dict(random.sample(list(json.loads(body).items()), 3)), indent=1).encode()",
    "        while True:\n",
    """\
        found = self._send(key, body, f"/api/payments?idempotency_key={key}")
        for payment in found.body.get("data", []) if found else []:
            if payment["status"] not in STATUSES:
                raise OutcomeUnknown
            return Outcome(STATUSES[payment["status"]], payment)
        while True:
""",
    "patience: float = 120",
    "patience: float = 0",
)


def test_correct_clients_pass(tmp_path):
    # A copy, in a folder with no package.json, as a reader of the docs would have it.
    for name in ["rentonce.js", "pay.mjs"]:
        shutil.copy(CLIENTS / name, tmp_path)
    clients = LIBRARIES | {
        "JavaScript": ["node", tmp_path / "pay.mjs"],
        "Python": [sys.executable, CLIENTS / "rentonce.py"],
        "Rust": [EXAMPLES / "retry_client"],
        "unusual": edited(tmp_path, *UNUSUAL),
    }
    found = side_by_side(lambda command: findings("client", [], command), clients)
    assert found == {name: {} for name in clients}


KEY = '"Idempotency-Key": key'
# For each mistake: the case that shows it, its finding, and the edit that makes it.
MISTAKES = {
    "no key": ("clean", "missing_key", KEY + ",", ""),
    "a key for each try": ("answer_lost", "paid_twice", KEY, '"Idempotency-Key": uuid.uuid4().hex'),
    "a key in memory": ("killed", "key_changed_on_retry", 'saved["key"]', "uuid.uuid4().hex"),
    "a key from the body": (
        "two_payments",
        "key_reused_for_new_intent",
        "str(uuid.uuid4())",
        "hashlib.sha256(body.encode()).hexdigest()",
    ),
    "a body that changes": (
        "answer_lost",
        "body_changed_on_retry",
        "            time.sleep(pause)",
        "            body = body.replace('{', '{\"prepay\": true,')",
    ),
    "no Retry-After": ("rate_limited", "retried_too_soon", "+= answer.retry_after", "= 0.2"),
    "no back-off": ("outage", "no_backoff", "time.sleep(pause)", "pass"),
    "retries a decline": (
        "declined",
        "retried_after_final_answer",
        '    code = answer.body.get("code")\n',
        "    if globals().setdefault('tries', [None] * 3):\n        return tries.pop()\n"
        '    code = "declined"\n',
    ),
    "a 500 is a refusal": ("error_after_commit", "wrong_outcome", " or answer.status >= 500", ""),
    "a 429 is a refusal": ("rate_limited", "outcome_never_learned", "425, 429", "425"),
    "a 401 is a refusal": ("expired_token", "wrong_outcome", "in (401, 403)", "== 403"),
    "a 202 is paid": ("pending_fails", "wrong_outcome", '"status", ""))', '"status", ""), "paid")'),
    "processing is paid": ("bank_debit", "wrong_outcome", ': "processing"', ': "paid"'),
    "expects JSON": ("html_502", "bad_last_line", "parse(content)", "json.loads(content)"),
    "a cut body is fatal": (
        "answer_cut_short",
        "bad_last_line",
        "(OSError, http.client.HTTPException)",
        "OSError",
    ),
    "a failed poll is a refusal": (
        "pending_succeeds",
        "wrong_outcome",
        "    if answer.status < 300:",
        "    if is_poll and answer.status > 299:\n        return Outcome('not_paid', {})\n"
        "    if answer.status < 300:",
    ),
    "no timeout": ("no_answer", "no_timeout", "timeout=self.timeout", "timeout=None"),
}


def test_each_wrong_client_fails_for_its_own_reason(tmp_path):
    def is_caught(mistake):
        case, code, *edit = mistake
        flags = [f"--case={case}", *(["--patience=10s"] if code == "no_timeout" else [])]
        return code in findings("client", flags, edited(tmp_path, *edit)).get(case, set())

    assert side_by_side(is_caught, MISTAKES) == dict.fromkeys(MISTAKES, True)


def test_the_libraries_give_up_by_default_where_the_docs_say():
    cases = "--case=answer_lost,answer_cut_short,error_after_commit"
    found = side_by_side(lambda it: set(findings("client", [cases], [*it, "defaults"])), LIBRARIES)
    assert found == {
        "axios": {"answer_cut_short", "error_after_commit"},
        "ky": {"answer_lost", "answer_cut_short", "error_after_commit"},
        "urllib3": {"answer_lost", "answer_cut_short", "error_after_commit"},
        "curl": {"answer_lost", "answer_cut_short"},
    }


def test_the_junit_report_is_xml_that_counts_its_failures():
    ran = check("client", ["--format=junit", "--case=clean,declined"], ["echo", "<paid> & \x1b"])
    suite = ElementTree.fromstring(ran.stdout).find("testsuite")
    assert (ran.returncode, suite.get("tests"), suite.get("failures")) == (1, "2", "2")
    assert "<paid> &" in suite.find("testcase/failure").text


def check_example(name, path, count_path, folder, *flags):
    address = free_address()
    flags = [f"http://{address}{path}", f"--count-url=http://{address}{count_path}", *flags]
    settings = {"LISTEN": address, "DATABASE_URL": str(folder / "db"), "CLAIM_TIMEOUT_SECONDS": "1"}
    return findings("server", flags, [EXAMPLES / name], **settings)


def test_the_orders_example_passes(tmp_path):
    flags = ['--body={"item": "tea"}', '--other-body={"item": "jam"}']
    flags += [
        "--header=Authorization: Bearer token-1",
        "--other-user=Authorization: Bearer token-2",
    ]
    assert check_example("orders", "/orders", "/orders/count", tmp_path, *flags) == {}


@pytest.mark.parametrize(
    ("route", "case"),
    [("/check_then_insert", "many_at_once"), ("/plain_handler", "killed_under_load")],
)
def test_a_wrong_server_runs_twice(route, case, tmp_path):
    assert "ran_twice" in check_example("wrong_servers", route, "/count", tmp_path)[case]


def test_the_same_server_passes_when_it_commits_once(tmp_path):
    assert check_example("wrong_servers", "/fenced", "/count", tmp_path) == {}


def test_the_sandbox_routes_and_faults_answer_as_they_are_described(start):
    sandbox = start("sandbox")
    schema = schemathesis.openapi.from_url(f"{sandbox.url}/openapi.json")

    def call(method, route, body=None, headers=None, **path):
        url = sandbox.url + route.format(**path)
        answer = requests.request(method, url, json=body, headers=headers, timeout=60)
        schema[route][method].validate_response(answer)
        return answer

    scenario = call("POST", "/sandbox/scenarios").json()
    route, id = "/sandbox/scenarios/{id}", scenario["id"]
    statuses = [401, 418, 429, 502]
    faults = [{"at": "arrived", "do": "fail", "status": status} for status in statuses]
    call("POST", f"{route}/faults", {"faults": faults}, id=id)
    payment = {"lease_id": scenario["lease"]["id"], "amount": 100, "payment_method": "pm_card_visa"}
    headers = {"Authorization": f"Bearer {scenario['tenants'][0]['token']}"}
    for status in [*statuses, 201]:
        assert call("POST", "/api/payments", payment, headers).status_code == status
    for action in ["GET journal", "GET count", "POST release", "POST settle", "DELETE faults"]:
        method, name = action.split()
        assert call(method, f"{route}/{name}", id=id).ok
    assert call("POST", "/sandbox/clock", {"to": "2099-01-01"}).status_code == 422
    assert call("GET", "/sandbox/clock").ok
