"""Reads the commands in a page of the docs, runs them, and compares what they print."""

import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import killpg
from pathlib import Path
from typing import IO

from conftest import BUILD_PATIENCE, ROOT, environment

TUTORIAL = ROOT / "docs" / "tutorial"
CHAPTERS = sorted(TUTORIAL.glob("[1-9]-*.md"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
LINK = re.compile(r"\]\(([^)\s]+)\)")
END = "--- end of a command ---\n"

# A command, and the output that it is said to give.
Step = tuple[str, str]


def blocks(page: Path, *languages: str) -> list[re.Match[str]]:
    return [block for block in FENCE.finditer(page.read_text()) if block[1] in languages]


def commands(text: str) -> list[Step]:
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)


def session(page: Path) -> list[Step]:
    return commands("".join(block[2] for block in blocks(page, "console")))


def source_of(page: Path, block: re.Match[str]) -> Path:
    """The source file that was linked last before a block of code."""
    links = LINK.findall(block.string[: block.start()])
    return page.parent / [link for link in links if link.endswith((".rs", ".sql", ".sh"))][-1]


def needs_the_readers_code(step: Step) -> bool:
    return "workshop" in step[0]


@contextmanager
def running(
    command: list[str], stderr: int | IO[str], **settings: str
) -> Iterator[subprocess.Popen[str]]:
    """A process, whose children end with it."""
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=environment() | settings,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                killpg(process.pid, signal.SIGKILL)


def pattern(expected: str) -> str:
    """An ellipsis stands for part of a line or, on a line of its own, for any number of lines."""
    return "".join(
        r"(?:.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r"\n"
        for line in expected.strip().split("\n")
    )


def play(steps: list[Step], **settings: str) -> None:
    script = "".join(f"{command}\nprintf -- '{END}'\n" for command, _ in steps)
    with running(["bash", "-c", script], subprocess.STDOUT, **settings) as shell:
        outputs = shell.communicate(timeout=BUILD_PATIENCE)[0].split(END)[:-1]
    for (command, expected), output in zip(steps, outputs, strict=True):
        complaint = f"$ {command}\n{output}and not:\n{expected}"
        assert re.fullmatch(pattern(expected), output.strip() + "\n"), complaint
