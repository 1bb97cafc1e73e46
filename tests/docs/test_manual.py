"""The manual's examples run, its commands exist, and its links lead somewhere."""

import json
import re
from contextlib import chdir
from pathlib import Path

import pytest
import typer

import neutronid
from neutronid.cli.app import build_app
from neutronid.cli.commands import COMMANDS
from neutronid.formats.stored.detector import read_detector
from tools.manual.examples import DOCS, HOW_TOS, ROOT, TUTORIAL, headlines, run, with_fresh_output
from tools.manual.reference import api_text, commands_text

RELEASED = Path(__file__).with_name("release_0_1_0")
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder that the tutorial leaves, and its text with today's output."""
    with chdir(folder := tmp_path_factory.mktemp("tutorial")):
        return folder, with_fresh_output(TUTORIAL)


@each([TUTORIAL, *(page for page in HOW_TOS if blocks(page, "sh"))])
def test_the_commands_reach_the_answers_that_are_shown(page, tutorial):
    folder, fresh = tutorial
    with chdir(folder):
        fresh = fresh if page == TUTORIAL else with_fresh_output(page)
    shown = headlines(page.read_text(encoding="utf-8"))
    assert shown
    assert headlines(fresh) == shown, "if the change is meant, run `make figures`"


def test_the_tutorial_finds_the_true_rate(tutorial):
    result = json.loads((tutorial[0] / "out" / "result.json").read_text(encoding="utf-8"))
    assert result["present"] == ["fission"]
    low, high = result["sources"][0]["rate_interval_per_s"]
    assert low < 1e6 < high


def test_the_reference_names_every_key_of_a_result(tutorial):
    result = json.loads((tutorial[0] / "out" / "result.json").read_text(encoding="utf-8"))
    page = (DOCS / "reference" / "results.md").read_text(encoding="utf-8")
    assert [key for key in (*result, *result["sources"][0]) if f"`{key}`" not in page] == []


def test_the_first_release_s_tutorial_reaches_its_verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "".join(blocks(RELEASED / "tutorial.md", "sh")).splitlines()
    printed = {line: run(line) for line in lines}
    verdicts = [text for line, text in printed.items() if line.startswith("neutronid identify")]
    assert "Identified: fission" in verdicts[0]
    assert '"present": ["fission"]' in verdicts[1]
    assert "Identified: Cf-252" in verdicts[2]


@each([RELEASED / "python.md", *(page for page in PAGES if blocks(page, "python"))])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(blocks(page, "python"))
    exec(code, {})
    assert (tmp_path / "fit.png").exists() == ("savefig" in code)


def test_the_example_detectors_open(tmp_path):
    path, detectors = tmp_path / "detector.toml", []
    for text in blocks(DOCS / "reference" / "detector-file.md", "toml"):
        path.write_text(text)
        detectors.append(read_detector(path))
    assert detectors[0].channels[0].tail_ns == (16, 300)
    assert detectors[1].cells[0].light_curve.form == "table"


def test_every_public_name_loads_and_is_in_the_reference():
    listed = api_text().split()
    for name in set(neutronid.__all__) - {"__version__"}:
        assert getattr(neutronid, name).__doc__
        assert f"neutronid.{name}" in listed


def command_named(words):
    found = typer.main.get_command(build_app())
    while words and hasattr(found, "commands"):
        found = found.commands[words.pop(0)]
    return found


def test_the_reference_has_each_option_under_its_command():
    sections = dict(each.split("\n", 1) for each in commands_text().split("## ")[1:])
    for words in COMMANDS:
        for option in command_named(words.split()).params:
            if option.param_type_name == "option" and not option.hidden:
                assert f"`{option.opts[0]}" in sections[words]


@each(PAGES)
def test_commands_and_options_exist(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    lines = re.findall(r"(?:^    |`|/)neutronid ([a-z][^`#\n]*)", text, re.MULTILINE)
    for words in (line.split() for line in lines):
        options = command_named(words).params
        known = {name for option in options for name in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, words


def test_every_option_in_the_prose_exists():
    prose = "".join(p.read_text(encoding="utf-8") for p in PAGES if "validation" not in p.parts)
    known = set(re.findall(r"--[a-z0-9-]+", commands_text())) | {"--help", "--full"}
    assert set(re.findall(r"`(--[a-z0-9-]+)", prose)) <= known


@each([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
