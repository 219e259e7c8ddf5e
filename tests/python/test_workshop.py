"""The tutorial's workshops: a skeleton fails, its solution passes, and its steps lead there."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from conftest import BUILD_PATIENCE, ROOT
from pages import (
    CHAPTERS,
    TUTORIAL,
    blocks,
    needs_the_readers_code,
    play,
    session,
    source_of,
)

pytestmark = pytest.mark.cargo

SKELETON, SOLUTION = ROOT / "examples" / "workshop", ROOT / "examples" / "workshop_solution"
GATEWAY_SKELETON = SKELETON.with_name("gateway_workshop")
GATEWAY_SOLUTION = SKELETON.with_name("gateway_workshop_solution")
STEPS, GATEWAY_STEPS = 7, 4
FUNCTION = re.compile(r"^(?:///[^\n]*\n)*(?:pub )?(?:async )?fn (\w+).*?^}\n", re.M | re.S)


def results(example):
    """Each step's number, with `ok` or `FAILED`."""
    command = ["cargo", "test", "--example", example]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=BUILD_PATIENCE)
    lines = re.findall(r"^test steps::step_(\d)\w+ \.\.\. (\w+)", run.stdout, re.M)
    assert len(lines) == (GATEWAY_STEPS if "gateway" in example else STEPS), run.stderr
    assert "warning" not in run.stderr
    return {int(step): result for step, result in lines}


def play_with_helpers(steps):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        free_port = listener.getsockname()[1]
    play(session(TUTORIAL / "README.md") + steps, SHOP_PORT=str(free_port))


def test_the_skeleton_fails_every_step_and_the_check():
    assert results("workshop") == dict.fromkeys(range(1, STEPS + 1), "FAILED")
    report = "FAIL  replay …\n…\nexit 1"
    play_with_helpers([("grade workshop; echo exit $?", report)])


def test_the_solution_passes_every_step_and_the_check():
    assert results("workshop_solution") == dict.fromkeys(range(1, STEPS + 1), "ok")
    command = "grade workshop_solution; echo exit $?"
    play_with_helpers(
        [(command, "…\nok    killed_under_load …\n…\n… passed, 0 failed, … skipped\nexit 0")]
    )


def functions(text):
    return {function[1]: function[0] for function in FUNCTION.finditer(text)}


def write(file, answer):
    """Each function of an answer replaces the one of the same name, or is added."""
    text = file.read_text()
    old = functions(text)
    for name, new in functions(answer).items():
        text = text.replace(old[name], new) if name in old else f"{text}\n{new}"
    file.write_text(text)


@contextmanager
def copy_of(skeleton):
    """A copy to work in. It is under examples/, where Cargo finds it."""
    folder = skeleton.with_name(f"{skeleton.name}_under_test")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield shutil.copytree(skeleton, folder, copy_function=shutil.copy)
    finally:
        shutil.rmtree(folder)


def follow(pages, skeleton, copy, write_answer):
    """Types each command, and then writes the answer to its step. Returns the number of steps."""
    steps, steps_done = [step for page in pages for step in session(page)], 0
    for command, expected in filter(needs_the_readers_code, steps):
        passed = {step for step, result in results(copy.name).items() if result == "ok"}
        assert passed == set(range(1, steps_done + 1)), f"before $ {command}"
        play_with_helpers([(command.replace(skeleton.name, copy.name), expected)])
        if "step_" in command:
            steps_done += 1
            write_answer(steps_done)
    return steps_done


def test_each_answer_passes_its_step_and_together_they_are_the_solution():
    def write_answer(step):
        page = TUTORIAL / "answers" / f"step-{step}.md"
        for block in blocks(page, "rust"):
            write(copy / source_of(page, block).name, block[2])

    with copy_of(SKELETON) as copy:
        assert follow(CHAPTERS[:7], SKELETON, copy, write_answer) == STEPS
        for name in ["keys.rs", "middleware.rs", "handler.rs"]:
            assert functions((copy / name).read_text()) == functions((SOLUTION / name).read_text())


def test_each_step_of_the_gateway_workshop_debits_twice_until_its_answer_is_written():
    def write_answer(step):
        shutil.copy(GATEWAY_SOLUTION / f"step_{step}.rs", copy / "pay.rs")

    with copy_of(GATEWAY_SKELETON) as copy:
        assert follow(CHAPTERS[7:], GATEWAY_SKELETON, copy, write_answer) == GATEWAY_STEPS


def test_the_gateway_skeleton_fails_the_check_and_the_clients_own_key_is_no_cure():
    report = "…\nFAIL  …\n…\n…ran_twice…\n…\nexit 1"
    play_with_helpers([("grade_payments gateway_workshop; echo exit $?", report)])
    with copy_of(GATEWAY_SKELETON) as copy:
        handler = copy / "pay.rs"
        handler.write_text(handler.read_text().replace("&payment, None", "&payment, attempt.key()"))
        failure = "…\n…two customers who choose the same key must both pay\n…"
        play([(f"cargo test --quiet --example {copy.name} step_1", failure)])
