"""Running `rentonce check`. A check mostly waits, so tests run several at once."""

import json
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from conftest import BINARY, ROOT, environment

EXAMPLES = ROOT / "target" / "debug" / "examples"


def check(kind, flags, command, **settings):
    arguments = [BINARY, "check", kind, *flags, "--", *command]
    env = environment() | settings
    return subprocess.run(arguments, env=env, capture_output=True, text=True, timeout=300)


def findings(kind, flags, command, **settings):
    """The codes for each case that failed."""
    ran = check(kind, ["--format=json", *flags], command, **settings)
    assert ran.stdout, ran.stderr
    failed = [case for case in json.loads(ran.stdout)["cases"] if not case["passed"]]
    assert ran.returncode == bool(failed)
    # Shown if the test fails.
    print(command, json.dumps(failed, indent=2))
    return {case["name"]: {finding["code"] for finding in case["findings"]} for case in failed}


def side_by_side(work, named, width=3):
    with ThreadPoolExecutor(width) as pool:
        return dict(zip(named, pool.map(work, named.values()), strict=True))


def free_address():
    """Its port is below those that the system hands out, so it stays free in a restart."""
    while True:
        address = ("127.0.0.1", random.randrange(20000, 30000))
        with suppress(OSError), socket.create_server(address):
            return "{}:{}".format(*address)
