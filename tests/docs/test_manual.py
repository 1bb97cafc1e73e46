"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import neutronid
from neutronid.cli.app import build_app
from neutronid.formats.stored.detector import read_detector

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language, folder=ROOT / "docs"):
    text = (folder / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def each_edition(page, language):
    """Run a test on today's code blocks, and on those of 0.1.0 unless today's begin with them."""
    today = "".join(blocks(page, language))
    released = "".join(blocks(Path(page).name, language, Path(__file__).with_name("release_0_1_0")))
    editions = {"today": today} | ({} if today.startswith(released) else {"0.1.0": released})
    return pytest.mark.parametrize("code", editions.values(), ids=editions)


@each_edition("tutorial.md", "sh")
def test_the_tutorial_reaches_its_verdicts(code, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verdicts = []
    for line in code.splitlines():
        _, *arguments = shlex.split(line)
        outcome = command(*arguments)
        assert outcome.status == 0, (line, outcome.err)
        if arguments[0] == "identify":
            verdicts.append(outcome.out)
    assert "Identified: fission" in verdicts[0]
    assert '"present": ["fission"]' in verdicts[1]
    assert "Identified: Cf-252" in verdicts[2]


@each_edition("how-to/python.md", "python")
def test_the_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert (tmp_path / "fit.png").exists()


def test_the_example_detector_opens(tmp_path):
    (tmp_path / "detector.toml").write_text(blocks("reference/detector-file.md", "toml")[0])
    assert read_detector(tmp_path / "detector.toml").channels[0].tail_ns == (16, 300)


def test_every_public_name_loads_and_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name in set(neutronid.__all__) - {"__version__"}:
        assert getattr(neutronid, name).__doc__
        assert name in manual


@each_page
def test_commands_and_options_exist(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for line in re.findall(r"(?:^ *|`)neutronid ([a-z][^`#\n]*)", text, re.MULTILINE):
        found, words = typer.main.get_command(build_app()), line.split()
        while words and hasattr(found, "commands"):
            found = found.commands[words.pop(0)]
        known = {name for option in found.params for name in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
