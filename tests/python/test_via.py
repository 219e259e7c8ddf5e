"""`check server --via`, on our own payment and on services that each have one narrow fault."""

import json
import re
import sys
from pathlib import Path

from checking import check, free_address, side_by_side
from conftest import BINARY, new_database
from stripe_calls import KEY

SHOP = [sys.executable, Path(__file__).with_name("faulty_shop.py")]


def check_shop(fault):
    """Each finding's code, trouble and call, such as `ran_twice: kill at COMMIT`."""
    address, database = free_address(), new_database()
    flags = [f"http://{address}/", "--via=DATABASE_URL", "--format=json", "--patience=5s"]
    flags += [f"--count-command=psql {database} -Atc 'SELECT count(*) FROM orders'"]
    # Earlier cases would warm the service up before its calls are counted.
    earlier = "" if fault == "warms_up" else "replay,many_at_once,disconnect,"
    flags += [f"--case={earlier}every_step,outlives_lock"]
    ran = check("server", flags, SHOP, FAULT=fault, LISTEN=address, DATABASE_URL=database)
    assert ran.stdout, ran.stderr
    print(fault, ran.stdout)
    assert "Could not try" not in ran.stdout
    found = [it for case in json.loads(ran.stdout)["cases"] for it in case["findings"]]
    assert ran.returncode == bool(found)
    place = r"(\w+) at call \d+ of \d+, to DATABASE_URL \((\w+)( INTO \w+)?.*"
    return [it["code"] + re.sub(place, r": \1 at \2\3", it["detail"]) for it in found]


def test_each_narrow_fault_is_found_at_its_own_call():
    expected = {
        "none": [],
        "warms_up": [],
        "two_commits": ["ran_twice: kill at INSERT INTO orders"],
        "fails_open": ["ran_twice: lose at INSERT INTO keys"],
        "forgets_key_on_error": ["ran_twice: lose at COMMIT"],
        "no_fence": ["ran_twice: overtake at BEGIN"],
        "lock_never_ends": ["key_stuck: kill at INSERT INTO keys"],
    }
    assert side_by_side(check_shop, {fault: fault for fault in expected}) == expected


def test_our_own_payment_passes_with_the_database_and_the_gateway_relayed(
    gateway, launch, run, tmp_path
):
    address, database = free_address(), new_database()
    made = run("accounts", "create", "--name=Elm Street", f"--database-url={database}")
    token = json.loads(made.stdout)["token"]
    settings = ["--gateway-key", KEY, "--claim-timeout=500ms", "--worker-interval=200ms"]
    first = launch(
        tmp_path, "serve", *settings, "--database-url", database, "--gateway-url", gateway.url
    )
    lease, token = first.new_lease(token)
    first.stop()

    payment = {"lease_id": lease, "amount": 100, "payment_method": "pm_card_visa"}
    flags = [f"http://{address}/api/payments", "--body", json.dumps(payment)]
    flags += [f"--header=Authorization: Bearer {token}", f"--count-url={gateway.url}/fake/count"]
    flags += ["--via=DATABASE_URL", "--via=RENTONCE_GATEWAY_URL", "--case=every_step,outlives_lock"]
    command = [BINARY, "serve", "--listen", address, *settings]
    ran = check("server", flags, command, DATABASE_URL=database, RENTONCE_GATEWAY_URL=gateway.url)
    print(ran.stdout, ran.stderr)
    assert ran.returncode == 0
    assert "Tried kill, lose and overtake" in ran.stdout
    assert "Could not try" not in ran.stdout
