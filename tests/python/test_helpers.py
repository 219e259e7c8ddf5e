"""The tutorial's helpers at a real prompt, where signals work differently from in a script."""

import signal
import subprocess
from pathlib import Path

import pexpect
import pytest

from conftest import BUILD_PATIENCE, ROOT, environment, wait_until

pytestmark = pytest.mark.cargo

PROMPT = "your turn> "
CTRL_C = "\x03"


def answers(url):
    return subprocess.run(["curl", "-s", f"{url}/healthz"], capture_output=True).returncode == 0


def test_the_sandbox_outlives_ctrl_c_and_ends_with_the_terminal():
    settings = environment() | {"PS1": PROMPT, "TERM": "dumb", "HISTFILE": ""}
    with pexpect.spawn("bash --norc", cwd=ROOT, env=settings, encoding="utf-8") as terminal:

        def enter(command):
            terminal.sendline(command)
            terminal.expect_exact(PROMPT, timeout=BUILD_PATIENCE)
            return terminal.before.splitlines()[-1]

        terminal.expect_exact(PROMPT)
        enter("source docs/tutorial/helpers.sh; start")
        url, data = enter("echo $URL"), Path(enter("echo $SANDBOX"))
        terminal.send(CTRL_C)
        terminal.expect_exact(PROMPT)
        assert enter("pay january") == "201 succeeded"
        assert answers(url)
        assert data.exists()
        terminal.kill(signal.SIGHUP)
        terminal.wait()

    assert not data.exists()
    wait_until(lambda: not answers(url), "the sandbox outlived its terminal")
