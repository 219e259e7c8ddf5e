"""What can be checked of the Dockerfile without building it."""

import json
import subprocess

from conftest import BINARY, ROOT, environment, read_address
from stripe_calls import KEY


def last_argument(instruction):
    lines = (ROOT / "Dockerfile").read_text().rsplit("\nFROM ", 1)[1].splitlines()
    found = [line.split(maxsplit=1)[1] for line in lines if line.startswith(f"{instruction} ")]
    assert found, f"the image has no {instruction}"
    return found[-1]


def test_the_images_command_keeps_its_data_in_a_volume(gateway, tmp_path):
    assert last_argument("WORKDIR") == last_argument("VOLUME")

    command = [BINARY, *json.loads(last_argument("CMD")), "--listen=127.0.0.1:0"]
    command += ["--gateway-url", gateway.url, "--gateway-key", KEY]
    log = tmp_path / "stderr.log"
    with log.open("w") as stderr:
        options = {"env": environment(), "stdout": subprocess.PIPE, "stderr": stderr, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, **options) as process:
            read_address(process, "listening on ", log)
            process.kill()
    assert (tmp_path / "rentonce.db").exists()
