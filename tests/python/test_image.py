"""What can be checked of the Dockerfile without building it."""

import json

from conftest import ROOT
from stripe_calls import KEY


def last_argument(instruction):
    lines = (ROOT / "Dockerfile").read_text().rsplit("\nFROM ", 1)[1].splitlines()
    found = [line.split(maxsplit=1)[1] for line in lines if line.startswith(f"{instruction} ")]
    assert found, f"the image has no {instruction}"
    return found[-1]


def test_the_images_command_keeps_its_data_in_a_volume(gateway, launch, tmp_path):
    assert last_argument("WORKDIR") == last_argument("VOLUME")

    command = json.loads(last_argument("CMD"))
    launch(tmp_path, *command, "--gateway-url", gateway.url, "--gateway-key", KEY)
    assert (tmp_path / "rentonce.db").exists()
