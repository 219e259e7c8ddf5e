"""The docs cannot drift: their commands are run, and what they quote and name must exist."""

import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from os import killpg

import pytest

from conftest import BUILD_PATIENCE, ROOT, environment, read_address

README = ROOT / "README.md"
TUTORIAL = ROOT / "docs" / "tutorial"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
LINK = re.compile(r"\]\(([^)\s]+)\)")
END = "--- end of a command ---\n"


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    return [block for block in FENCE.finditer(page.read_text()) if block[1] in languages]


def session(page):
    """Each command of a page, with the output that it is said to give."""
    text = "".join(block[2] for block in blocks(page, "console"))
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)


@contextmanager
def running(command, stderr, **settings):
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


def play(steps):
    script = "".join(f"{command}\nprintf -- '{END}'\n" for command, _ in steps)
    with running(["bash", "-c", script], subprocess.STDOUT) as shell:
        outputs = shell.communicate(timeout=BUILD_PATIENCE)[0].split(END)[:-1]
    for (command, expected), output in zip(steps, outputs, strict=True):
        pattern = ".*".join(map(re.escape, expected.strip().split("…")))
        assert re.fullmatch(pattern, output.strip()), f"$ {command}\n{output}and not:\n{expected}"


@each(sorted(TUTORIAL.glob("[1-9]-*.md")))
def test_a_chapter_gives_the_output_that_it_shows(page):
    assert session(page)
    play(session(TUTORIAL / "README.md") + session(page))


@each([page for page in PAGES if page.parent != TUTORIAL and session(page)])
def test_a_page_gives_its_output_beside_cargo_run(page, tmp_path):
    subprocess.check_call(["cargo", "build", "--quiet"], cwd=ROOT)
    log, settings = tmp_path / "log", {"RENTONCE_DATA_DIR": str(tmp_path)}
    with (
        log.open("w") as stderr,
        running(["cargo", "run"], stderr, RENTONCE_LISTEN="127.0.0.1:0", **settings) as sandbox,
    ):
        url = read_address(sandbox, "listening on ", log)
        play([(line.replace("http://127.0.0.1:8080", url), out) for line, out in session(page)])


def test_the_readme_and_the_tutorial_have_no_command_that_ci_does_not_run():
    pages = [README, *TUTORIAL.glob("*.md")]
    lines = [line for page in pages for it in blocks(page, "sh", "") for line in it[2].splitlines()]
    assert {line.split("#")[0].strip() for line in lines} == {"cargo run", "cargo test"}


def test_the_orders_example_replays(tmp_path):
    subprocess.check_call(["cargo", "build", "--quiet", "--example", "orders"], cwd=ROOT)
    log, settings = tmp_path / "log", {"DATABASE_URL": str(tmp_path / "orders.db")}
    command = ["target/debug/examples/orders"]
    with log.open("w") as stderr, running(command, stderr, LISTEN="127.0.0.1:0", **settings) as it:
        order = (
            f"curl -s {read_address(it, 'listening on ', log)}/orders -H 'Idempotency-Key: k' "
            """--json '{"item":"tea"}' -H 'Authorization: Bearer token-%d' | jq .orders"""
        )
        play([(order % 1, "1"), (order % 1, "1"), (order % 2, "2")])


def without_indents(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


@each(PAGES)
def test_quoted_code_is_in_the_source_file_last_linked(page):
    for block in blocks(page, "rust", "sql"):
        links = LINK.findall(page.read_text()[: block.start()])
        source = page.parent / [link for link in links if link.endswith((".rs", ".sql"))][-1]
        assert without_indents(block[2]) in without_indents(source.read_text()), block[2]


@each(PAGES)
def test_links_lead_somewhere(page):
    for link in LINK.findall(FENCE.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings], link


@each(PAGES)
def test_the_tests_that_a_page_cites_exist(page):
    suite = "".join(file.read_text() for file in (ROOT / "tests" / "api").glob("*.rs"))
    for name in re.findall(r"`((?:[a-z0-9]+_){4,}[a-z0-9]+)`", page.read_text()):
        assert f"fn {name}(" in suite, name


def test_the_manual_lists_every_flag_with_its_default(run):
    manual = (ROOT / "docs" / "operations.md").read_text()
    rows = dict(re.findall(r"^\| `(--[a-z-]+)` \| ([^|]*)\|", manual, re.M))
    commands = ["sandbox", "serve", "gateway", "audit", "accounts create", "jobs run", "keys prune"]
    usage = "".join(run(*command.split(), "-h").stdout for command in commands)
    flags = re.findall(r"^ {6}(--[a-z-]+)(.*(?:\n {7,}.*)*)", usage, re.M)
    assert {flag for flag, _ in flags} == set(rows)
    for flag, text in flags:
        for default in re.findall(r"\[default: (\S+)\]", text):
            assert default == "any" or f"`{default}`" in rows[flag], flag
