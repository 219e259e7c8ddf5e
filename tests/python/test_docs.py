"""The docs cannot drift: their commands are run, and what they quote and name must exist."""

import re
import subprocess

import pytest

from conftest import ROOT, read_address
from pages import (
    CHAPTERS,
    FENCE,
    LINK,
    TUTORIAL,
    blocks,
    needs_the_readers_code,
    play,
    running,
    session,
    source_of,
)

pytestmark = pytest.mark.cargo

README = ROOT / "README.md"
CHECKS = ROOT / "crates" / "rentonce-check" / "README.md"
PAGES = [README, CHECKS, *sorted((ROOT / "docs").rglob("*.md"))]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def without_the_workshop(page):
    """The workshop's commands, like its answers, are run by test_workshop.py."""
    return [step for step in session(page) if not needs_the_readers_code(step)]


@each([page for page in CHAPTERS if without_the_workshop(page)])
def test_a_chapter_gives_the_output_that_it_shows(page):
    play(session(TUTORIAL / "README.md") + without_the_workshop(page))


def test_examples_and_tests_reuse_what_cargo_run_compiled():
    """A dev-dependency that turns on a feature of a shared crate makes Cargo compile it again."""

    def crates(edges):
        tree = ["cargo", "tree", "--edges", edges, "--prefix", "none", "--format", "{p} {f}"]
        listing = subprocess.check_output(tree, cwd=ROOT, text=True)
        return set(listing.replace(" (*)", "").splitlines())

    assert crates("normal,no-proc-macro") - crates("normal,dev,no-proc-macro") == set()


@each([page for page in PAGES if page.parent != TUTORIAL and page != CHECKS and session(page)])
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
    assert {line.split("#")[0].strip() for line in lines} <= {"cargo run", "cargo test"}


def without_indents(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


@each([page for page in PAGES if page.parent.name != "answers"])
def test_quoted_code_is_in_the_source_file_last_linked(page):
    languages = ["rust", "sql", "bash"] if page in CHAPTERS else ["rust", "sql"]
    for block in blocks(page, *languages):
        source = source_of(page, block).read_text()
        assert without_indents(block[2]) in without_indents(source), block[2]


@each(PAGES)
def test_links_lead_somewhere(page):
    for link in LINK.findall(FENCE.sub("", page.read_text())):
        if link.startswith("https://"):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings], link


@each([page for page in PAGES if page != CHECKS])
def test_the_tests_that_a_page_cites_exist(page):
    files = [file for folder in ["tests", "crates"] for file in (ROOT / folder).rglob("*.rs")]
    suite = "".join(file.read_text() for file in files)
    for name in re.findall(r"`((?:[a-z0-9]+_){4,}[a-z0-9]+)`", page.read_text()):
        assert f"fn {name}(" in suite, name


def every_help(run, *command):
    """The short help of a command, and of each command under it."""
    usage = run(*command, "-h").stdout
    assert "Usage:" in usage, command
    listed = usage.partition("\nCommands:\n")[2].partition("\n\n")[0]
    names = [name for name in re.findall(r"^  (\S+)", listed, re.M) if name != "help"]
    return usage + "".join(every_help(run, *command, name) for name in names)


def flags_in(usage):
    return re.findall(r"^ {6}(--[a-z-]+)(.*(?:\n {7,}.*)*)", usage, re.M)


def playground_help(run):
    return every_help(run, "check"), every_help(run, "proxy")


def test_the_pages_of_the_checks_name_every_flag_of_their_commands(run):
    page = (ROOT / "docs" / "playground.md").read_text() + CHECKS.read_text()
    flags = {flag for usage in playground_help(run) for flag, _ in flags_in(usage)}
    assert len(flags) > 10
    assert flags - set(re.findall(r"--[a-z-]+", page)) == set()


def test_the_manual_lists_every_other_flag_with_its_default(run):
    manual = (ROOT / "docs" / "operations.md").read_text()
    rows = dict(re.findall(r"^\| `(--[a-z-]+)` \| ([^|]*)\|", manual, re.M))
    check, proxy = playground_help(run)
    flags = flags_in(every_help(run).replace(check, "").replace(proxy, ""))
    assert {flag for flag, _ in flags} == set(rows)
    for flag, text in flags:
        for default in re.findall(r"\[default: (\S+)\]", text):
            assert default == "any" or f"`{default}`" in rows[flag], flag
